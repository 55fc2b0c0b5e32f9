#include "tools/quantize/maths/feedback.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/encodings/block_writer.h"
#include "tools/quantize/maths/linear_algebra.h"
#include "tools/quantize/maths/rotation.h"

namespace gemcut::quantize {
namespace {

// Eight neighbouring E4M3 scales, which span an octave, with each sign.
constexpr int kCandidates = 16;
using PerCandidate = std::array<float, kCandidates>;

// The widest candidate's range, over the block's largest magnitude.
constexpr float kWidest = 1.3F;

// Finds the code that is nearest to a weight over its block's step.
class Levels {
 public:
  explicit Levels(const Encoding& encoding) {
    const auto number_of = [&](int code) {
      return static_cast<float>(encoding.table.empty() ? code - encoding.zero_point : encoding.table[code]);
    };
    reach_ = -number_of(0);
    for (int bin = 0, code = 0; bin < kBins; ++bin) {
      const float middle = (static_cast<float>(bin) - kBinOfZero + 0.5F) / 2;
      while (code + 1 < 1 << encoding.bits && number_of(code + 1) - middle < middle - number_of(code)) ++code;
      codes_[bin] = code;
      numbers_[bin] = number_of(code);
    }
  }

  // The numbers are whole, so the nearest one changes only at multiples of a half. A NaN takes the first bin.
  static int BinOf(float steps) {
    return static_cast<int>(std::min(std::max(0.0F, 2 * steps + kBinOfZero), float{kBins - 1}));
  }
  uint8_t code(int bin) const { return codes_[bin]; }
  float number(int bin) const { return numbers_[bin]; }
  float reach() const { return reach_; }

 private:
  static constexpr int kBins = 512;
  static constexpr float kBinOfZero = kBins / 2.0F;
  std::array<uint8_t, kBins> codes_;
  std::array<float, kBins> numbers_;
  float reach_;
};

// One block of one row. `targets` are the weights plus the feedback from later blocks.
struct BlockTask {
  const float* weights;
  const float* targets;
  const float* lower;  // The block's own 32 by 32 of L.
  const float* pivots;
};

void RoundBlock(const Encoding& encoding, const Levels& levels, const BlockTask& task, Block& block, float* errors) {
  float largest = 0;
  for (int i = 0; i < kBlock; ++i) largest = std::max(largest, std::abs(task.targets[i]));
  const int widest = std::max<int>(FloatToE4M3(kWidest * largest / (levels.reach() * encoding.unit)), kCandidates / 2);
  const auto scale_of = [&](int candidate) { return (widest - candidate / 2) | candidate % 2 << 7; };
  PerCandidate steps, inverses, costs = {};
  for (int c = 0; c < kCandidates; ++c) {
    steps[c] = E4M3ToFloat(scale_of(c)) * encoding.unit;
    inverses[c] = 1 / steps[c];
  }

  std::array<PerCandidate, kBlock> tried_errors;
  std::array<std::array<int, kCandidates>, kBlock> bins;
  for (int64_t j = kBlock - 1; j >= 0; --j) {
    PerCandidate targets, rounded;
    targets.fill(task.targets[j]);
    for (int64_t k = j + 1; k < kBlock; ++k) {
      const float factor = task.lower[k * kBlock + j];
      for (int c = 0; c < kCandidates; ++c) targets[c] += tried_errors[k][c] * factor;
    }
    for (int c = 0; c < kCandidates; ++c) bins[j][c] = Levels::BinOf(targets[c] * inverses[c]);
    for (int c = 0; c < kCandidates; ++c) rounded[c] = levels.number(bins[j][c]) * steps[c];
    for (int c = 0; c < kCandidates; ++c) {
      tried_errors[j][c] = task.weights[j] - rounded[c];
      costs[c] += task.pivots[j] * (targets[c] - rounded[c]) * (targets[c] - rounded[c]);
    }
  }

  const auto best = static_cast<int>(std::ranges::min_element(costs) - costs.begin());
  block.scale = largest == 0 ? 0 : scale_of(best);
  for (int j = 0; j < kBlock; ++j) {
    block.codes[j] = levels.code(bins[j][best]);
    errors[j] = largest == 0 ? task.weights[j] : tried_errors[j][best];
  }
}

}  // namespace

std::optional<ErrorFeedback> ErrorFeedback::Create(std::vector<float> hessian, std::span<const float> scales) {
  const int64_t width = std::ssize(scales);
  for (int64_t i = 0; i < width; ++i) {
    for (int64_t j = 0; j < width; ++j) hessian[i * width + j] *= scales[i] * scales[j];
  }
  Hadamard(hessian);
  Hadamard(hessian, width);
  if (!Cholesky(width, hessian.data())) return std::nullopt;

  ErrorFeedback feedback;
  feedback.width_ = width;
  std::vector<float> roots(width);
  for (int64_t i = 0; i < width; ++i) {
    roots[i] = hessian[i * width + i];
    feedback.pivots_.push_back(roots[i] * roots[i]);
    for (int64_t j = 0; j < i; ++j) hessian[i * width + j] /= roots[j];
  }
  feedback.lower_ = std::move(hessian);
  return feedback;
}

void ErrorFeedback::Round(const Encoding& encoding, std::span<const float> rows, std::span<std::byte> stored) const {
  const Levels levels(encoding);
  const BlockWriter& writer = BlockWriter::For(encoding);
  const int64_t count = std::ssize(rows) / width_;
  std::vector<float> targets(rows.begin(), rows.end()), errors(rows.size());
  std::array<float, kBlock * kBlock> corner;
  Block block = {};
  for (int64_t end = width_; end > 0; end -= kBlock) {
    const int64_t first = end - kBlock;
    if (end < width_) {
      AddProduct(count, kBlock, width_ - end, {&errors[end], width_}, {&lower_[end * width_ + first], width_},
                 {&targets[first], width_});
    }
    for (int64_t i = 0; i < kBlock; ++i)
      std::copy_n(&lower_[(first + i) * width_ + first], kBlock, &corner[i * kBlock]);
    for (int64_t at = first; at < count * width_; at += width_) {
      RoundBlock(encoding, levels, {&rows[at], &targets[at], corner.data(), &pivots_[first]}, block, &errors[at]);
      writer.Write(block, &stored[encoding.RowBytes(at)]);
    }
  }
}

void ErrorFeedback::AddCosts(std::span<const float> rows, std::span<float> costs) const {
  for (int64_t row = 0; row < std::ssize(costs); ++row) {
    for (int64_t j = 0; j < width_; ++j) costs[row] += pivots_[j] * rows[row * width_ + j] * rows[row * width_ + j];
  }
}

std::span<const Encoding* const> Ladder() {
  static const std::array ladder = {FindEncoding("r2"), FindEncoding("r3"), FindEncoding("r4"),
                                    FindEncoding("r5"), FindEncoding("r6"), FindEncoding("r8")};
  return ladder;
}

double RelativeError(const Encoding& encoding) {
  static const std::map<int, double> by_bits = {{2, 0.11},   {3, 0.027},  {4, 5.8e-3},
                                                {5, 1.8e-3}, {6, 4.8e-4}, {8, 3.1e-5}};
  return by_bits.at(encoding.bits);
}

}  // namespace gemcut::quantize
