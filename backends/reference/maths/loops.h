// The loops that the reference maths is written in.
#pragma once

#include <cmath>

#include "backends/reference/maths/maths.h"

namespace gemcut::reference {

// A tensor whose every element is `element(row, head, i)`.
template <typename Function>
Tensor Generate(int64_t rows, int64_t heads, int64_t width, Function element) {
  Tensor result(rows, heads, width);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t i = 0; i < width; ++i) result.at(row, head, i) = element(row, head, i);
    }
  }
  return result;
}

// The sum of `term(i)` for first <= i < end.
template <typename Function>
double Sum(int64_t first, int64_t end, Function term) {
  double sum = 0;
  for (int64_t i = first; i < end; ++i) sum += term(i);
  return sum;
}

// Unlike std::max, this lets a NaN through.
inline float Larger(float a, float b) { return std::isnan(a) || a > b ? a : b; }

}  // namespace gemcut::reference
