// How far one tensor is from another.
#pragma once

#include <optional>

#include "backends/reference/maths/maths.h"

namespace gemcut::verify {

using reference::Tensor;

// What f32 arithmetic in another order may cost, as a row's error.
inline constexpr double kRoundingLimit = 2e-4;

// For each row, the length of the difference over the length of `expected`. It is infinite where just one is finite, or
// the shapes differ.
std::vector<double> RowErrors(const Tensor& actual, const Tensor& expected);

struct Element {
  int64_t row = 0, head = 0, index = 0;
};

// Of tensors of one shape.
Element Furthest(const Tensor& actual, const Tensor& expected, int64_t row);

std::optional<Element> FirstNotFinite(const Tensor& x, bool allows_minus_infinity = false);

// Moves each finite element by `amount` of its own size and its row's, up or down as `seed` has it.
Tensor Nudged(Tensor x, double amount, uint32_t seed);

Tensor AsRow(std::span<const float> values);

// With each head cut to `width`, or filled up to it.
Tensor WithWidth(const Tensor& x, int64_t width, float filling = 0);

}  // namespace gemcut::verify
