#include "tools/debug/values/maths/rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/platform/arithmetic.h"
#include "tools/quantize/maths/linear_algebra.h"

namespace gemcut::values {

reference::Tensor QuickLinear(const reference::Tensor& x, const reference::Matrix& matrix, ThreadPool& pool,
                              bool normalizes) {
  constexpr int64_t kTileOutputs = 96;
  const int64_t rows = x.rows, depth = matrix.columns;
  std::vector<float> by_input(depth * rows);
  for (int64_t i = 0; i < rows * depth; ++i) by_input[i % depth * rows + i / depth] = x.values[i];
  reference::Tensor result(rows, 1, matrix.rows);
  pool.Run(CeilDiv(matrix.rows, kTileOutputs), [&](int64_t tile, int /*thread*/) {
    const int64_t first = tile * kTileOutputs, outputs = std::min(kTileOutputs, matrix.rows - first);
    const reference::Tensor weights = matrix.read(first, outputs);
    std::vector<float> sums(outputs * rows);
    quantize::AddProduct(outputs, rows, depth, {weights.values.data(), depth}, {by_input.data(), rows},
                         {sums.data(), rows});
    for (int64_t output = 0; output < outputs; ++output) {
      const float* own = &weights.values[output * depth];
      const float length = normalizes ? std::sqrt(std::inner_product(own, own + depth, own, 0.0f)) : 1;
      for (int64_t row = 0; row < rows; ++row) result.at(row, 0, first + output) = sums[output * rows + row] / length;
    }
  });
  return result;
}

std::vector<Ranked> Highest(std::span<const float> values, size_t count) {
  std::vector<Ranked> best;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i]) || (best.size() == count && values[i] <= best.back().value)) continue;
    best.insert(std::ranges::upper_bound(best, values[i], std::greater(), &Ranked::value),
                {static_cast<int32_t>(i), values[i]});
    best.resize(std::min(best.size(), count));
  }
  return best;
}

std::vector<Ranked> Likeliest(std::span<const float> logits, size_t count) {
  std::vector<Ranked> best = Highest(logits, count);
  if (best.empty()) return best;
  const float highest = best.front().value;
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - highest);
  if (!std::isfinite(total)) return {};
  for (Ranked& token : best) token.value = static_cast<float>(std::exp(token.value - highest) / total);
  return best;
}

Ranked Largest(std::span<const float> values) {
  Ranked largest = {0, 0};
  for (size_t i = 0; i < values.size() && !std::isnan(largest.value); ++i) {
    if (std::isnan(values[i]) || std::abs(values[i]) > largest.value)
      largest = {static_cast<int32_t>(i), std::abs(values[i])};
  }
  return largest;
}

std::string AsFractions(std::span<const float> shares) {
  std::string bytes;
  for (const float share : shares) {
    const int64_t fraction = std::isfinite(share) ? std::lround(std::clamp(share, 0.0f, 1.0f) * UINT16_MAX) : 0;
    bytes.append({static_cast<char>(fraction & 0xFF), static_cast<char>(fraction >> 8)});
  }
  return bytes;
}

}  // namespace gemcut::values
