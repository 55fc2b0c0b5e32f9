#include "tools/debug/verify/difference/difference.h"

#include <cmath>
#include <random>

#include "backends/reference/maths/loops.h"

namespace gemcut::verify {
namespace {

std::span<const float> RowOf(const Tensor& x, int64_t row) {
  return std::span(x.values).subspan(row * x.heads * x.width, x.heads * x.width);
}

double Distance(float a, float b) {
  if (std::isfinite(a) && std::isfinite(b)) return std::abs(double{a} - b);
  return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : INFINITY;
}

double SumOfSquares(std::span<const float> row) {
  return reference::Sum(0, std::ssize(row),
                        [&](int64_t i) { return std::isfinite(row[i]) ? double{row[i]} * row[i] : 0; });
}

Element ElementAt(const Tensor& x, int64_t offset) {
  return {offset / x.width / x.heads, offset / x.width % x.heads, offset % x.width};
}

}  // namespace

std::vector<double> RowErrors(const Tensor& actual, const Tensor& expected) {
  std::vector<double> errors(expected.rows, INFINITY);
  if (actual.rows != expected.rows || actual.values.size() != expected.values.size()) return errors;
  for (int64_t row = 0; row < expected.rows; ++row) {
    const std::span a = RowOf(actual, row), b = RowOf(expected, row);
    const double squares =
        reference::Sum(0, std::ssize(a), [&](int64_t i) { return Distance(a[i], b[i]) * Distance(a[i], b[i]); });
    // A processor may flush what is smaller to zero.
    errors[row] = std::sqrt(squares / std::max(SumOfSquares(b), 1e-60));
  }
  return errors;
}

Element Furthest(const Tensor& actual, const Tensor& expected, int64_t row) {
  const std::span a = RowOf(actual, row), b = RowOf(expected, row);
  int64_t worst = 0;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (Distance(a[i], b[i]) > Distance(a[worst], b[worst])) worst = i;
  }
  return ElementAt(expected, row * std::ssize(a) + worst);
}

std::optional<Element> FirstNotFinite(const Tensor& x, bool allows_minus_infinity) {
  const auto found = std::ranges::find_if(
      x.values, [&](float value) { return !std::isfinite(value) && !(allows_minus_infinity && value == -INFINITY); });
  return found == x.values.end() ? std::nullopt : std::optional(ElementAt(x, found - x.values.begin()));
}

Tensor Nudged(Tensor x, double amount, uint32_t seed) {
  std::mt19937 random(seed);
  const int64_t size = x.heads * x.width;
  for (int64_t row = 0; row < x.rows; ++row) {
    const double typical = std::sqrt(SumOfSquares(RowOf(x, row)) / static_cast<double>(size));
    for (float& value : std::span(x.values).subspan(row * size, size)) {
      if (std::isfinite(value)) value += (random() % 2 == 0 ? amount : -amount) * (typical + std::abs(value));
    }
  }
  return x;
}

Tensor AsRow(std::span<const float> values) {
  Tensor row(1, 1, std::ssize(values));
  std::ranges::copy(values, row.values.begin());
  return row;
}

Tensor WithWidth(const Tensor& x, int64_t width, float filling) {
  return reference::Generate(x.rows, x.heads, width, [&](int64_t row, int64_t head, int64_t i) {
    return i < x.width ? x.at(row, head, i) : filling;
  });
}

}  // namespace gemcut::verify
