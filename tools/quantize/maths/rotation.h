// The change of basis that makes a matrix easy to round (incoherence processing: Chee et al., 2023):
//   x' = hadamard(x * scales)    w' = hadamard(w / scales)    w' . x' = w . x
// The scales have random signs, and shrink the input channels that are outliers. The Hadamard transform then spreads
// what is left of them over each block of 32, whose weights become close to normally distributed.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gemcut::quantize {

inline constexpr int64_t kBlock = 32;

// Transforms each 32 items, where an item is `item_size` consecutive floats.
void Hadamard(std::span<float> values, int64_t item_size = 1);

// Turns whole rows of w into rows of w'.
void RotateRows(std::span<float> rows, std::span<const float> scales);

// Adds the squares of each column of some rows to its sum.
void AddColumnSquares(std::span<const float> rows, std::span<double> sums);

// From each column's mean square in the weights and in the inputs. The rotated weights have a mean square of 1.
std::vector<float> InputScales(std::span<const double> weight_squares, std::span<const float> input_squares);

float Median(std::vector<float> values);

}  // namespace gemcut::quantize
