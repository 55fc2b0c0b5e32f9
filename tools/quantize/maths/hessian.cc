#include "tools/quantize/maths/hessian.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/platform/arithmetic.h"
#include "tools/quantize/maths/linear_algebra.h"
#include "tools/quantize/maths/rotation.h"

namespace gemcut::quantize {
namespace {

constexpr int64_t kTile = 192;
constexpr float kMostSquaredNorm = 9;  // Times the median.

// The weight of the constant prior, in samples.
constexpr float kPriorSamples = 64;
// Other text has other correlations, so even with many samples they are believed only this far.
constexpr float kTrust = 0.9F;

}  // namespace

void Hessian::Add(std::span<const float> rows, ThreadPool& pool) {
  const int64_t count = std::ssize(rows) / width_;
  if (count == 0) return;
  std::vector<float> capped(rows.begin(), rows.end()), squares(count);
  const auto row_of = [&](int64_t row) { return std::span(capped).subspan(row * width_, width_); };
  for (int64_t row = 0; row < count; ++row) {
    squares[row] = std::transform_reduce(row_of(row).begin(), row_of(row).end(), row_of(row).begin(), 0.0F);
    if (std::isnan(squares[row])) squares[row] = INFINITY;
  }
  const float most = kMostSquaredNorm * Median(squares);
  for (int64_t row = 0; row < count; ++row) {
    if (most == 0 || squares[row] <= most) continue;
    for (float& x : row_of(row)) x *= std::sqrt(most / squares[row]);
  }

  sums_.resize(width_ * width_);
  samples_ += count;
  const int64_t tiles = CeilDiv(width_, kTile);
  pool.Run(tiles, ItemOrder::kHeaviestFirst, [&](int64_t item, int /*thread*/) {
    const int64_t top = (tiles - 1 - item) * kTile, end = std::min(top + kTile, width_);
    AddTransposedProduct(end - top, end, count, {&capped[top], width_}, {capped.data(), width_},
                         {&sums_[top * width_], width_});
  });
}

bool Hessian::IsFinite() const {
  for (int64_t i = 0; i < width_ && samples_ > 0; ++i) {
    if (!std::isfinite(sums_[i * width_ + i])) return false;
  }
  return true;
}

std::vector<float> Hessian::Diagonal(float damping) const {
  std::vector<float> diagonal(width_);
  const auto count = static_cast<float>(samples_);
  for (int64_t i = 0; i < width_ && samples_ > 0; ++i) diagonal[i] = sums_[i * width_ + i] / count;
  const float mean = std::reduce(diagonal.begin(), diagonal.end()) / static_cast<float>(width_);
  const float usual = std::max(Median(diagonal), mean / 1000);
  const float added = usual < 1e-30F ? 1 : usual * (damping + kPriorSamples / count);
  for (float& entry : diagonal) entry += added;
  return diagonal;
}

std::vector<float> Hessian::Estimate(float damping) && {
  const std::vector<float> diagonal = Diagonal(damping);
  std::vector<float> matrix = std::move(sums_);
  matrix.resize(width_ * width_);
  const float factor = kTrust / static_cast<float>(samples_ + width_);
  for (int64_t i = 0; i < width_; ++i) {
    matrix[i * width_ + i] = diagonal[i];
    for (int64_t j = 0; j < i; ++j) matrix[j * width_ + i] = matrix[i * width_ + j] *= factor;
  }
  return matrix;
}

}  // namespace gemcut::quantize
