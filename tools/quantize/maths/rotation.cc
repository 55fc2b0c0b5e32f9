#include "tools/quantize/maths/rotation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace gemcut::quantize {

void Hadamard(std::span<float> values, int64_t item_size) {
  for (int64_t block = 0; block < std::ssize(values); block += kBlock * item_size) {
    const std::span x = values.subspan(block, kBlock * item_size);
    for (int64_t apart = item_size; apart < std::ssize(x); apart *= 2) {
      for (int64_t first = 0; first < std::ssize(x); first += 2 * apart) {
        for (int64_t i = first; i < first + apart; ++i) {
          const float a = x[i], b = x[i + apart];
          x[i] = a + b;
          x[i + apart] = a - b;
        }
      }
    }
    for (float& value : x) value *= 1 / std::sqrt(float{kBlock});
  }
}

void RotateRows(std::span<float> rows, std::span<const float> scales) {
  for (size_t first = 0; first < rows.size(); first += scales.size()) {
    for (size_t i = 0; i < scales.size(); ++i) rows[first + i] /= scales[i];
  }
  Hadamard(rows);
}

void AddColumnSquares(std::span<const float> rows, std::span<double> sums) {
  for (size_t first = 0; first < rows.size(); first += sums.size()) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += static_cast<double>(rows[first + i]) * rows[first + i];
  }
}

// A column's importance is the product of its two mean squares. Error feedback copes with ordinary differences in that,
// so those columns all get the same share of a block's range. An outlier's share grows with its importance's root.
std::vector<float> InputScales(std::span<const double> weight_squares, std::span<const float> input_squares) {
  constexpr double kOutlier = 4;  // Times the median importance.
  const size_t width = weight_squares.size();
  const double mean = std::reduce(weight_squares.begin(), weight_squares.end()) / static_cast<double>(width);
  const auto relative_square = [&](size_t i) { return mean == 0 ? 1 : weight_squares[i] / mean + 1e-3; };
  std::vector<float> importance(width);
  for (size_t i = 0; i < width; ++i) importance[i] = static_cast<float>(relative_square(i) * input_squares[i]);
  const double outlier = kOutlier * Median(importance);
  std::vector<double> shares(width);
  for (size_t i = 0; i < width; ++i) shares[i] = std::sqrt(1 + importance[i] / outlier);
  const double mean_share = std::reduce(shares.begin(), shares.end()) / static_cast<double>(width);

  std::mt19937 signs(static_cast<uint32_t>(width));
  std::vector<float> scales(width);
  for (size_t i = 0; i < width; ++i) {
    const double square = (mean == 0 ? 1 : mean) * relative_square(i) * mean_share / shares[i];
    scales[i] = static_cast<float>(signs() % 2 == 0 ? std::sqrt(square) : -std::sqrt(square));
  }
  return scales;
}

float Median(std::vector<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace gemcut::quantize
