// How far one tensor is from another.
#pragma once

#include <optional>

#include "backends/reference/maths/maths.h"

namespace gemcut::verify {

using reference::Tensor;

// The largest error in a row that reordering f32 arithmetic can explain.
inline constexpr double kRoundingLimit = 2e-4;

// For each row, the L2 norm of the difference over that of `expected`. It is infinite where just one is finite, or
// the shapes differ.
std::vector<double> RowErrors(const Tensor& actual, const Tensor& expected);

struct Element {
  int64_t row = 0, head = 0, index = 0;
};

// The element of the row that differs most. The tensors must have the same shape.
Element Furthest(const Tensor& actual, const Tensor& expected, int64_t row);

std::optional<Element> FirstNotFinite(const Tensor& x, bool allows_minus_infinity = false);

// Moves each finite element up or down at random, by `amount` times the sum of its magnitude and its row's RMS.
Tensor Nudged(Tensor x, double amount, uint32_t seed);

Tensor AsRow(std::span<const float> values);

// Truncates or pads each head to `width` elements.
Tensor WithWidth(const Tensor& x, int64_t width, float filling = 0);

}  // namespace gemcut::verify
