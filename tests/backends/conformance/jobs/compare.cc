#include "tests/backends/conformance/jobs/compare.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "absl/strings/str_format.h"

namespace gemcut::conformance {
namespace {

constexpr double kTolerance = 1e-5;
// Cooperative matrices take quantized factors as f16, which puts each product off by up to 2^-10 of itself.
constexpr double kHalfTolerance = 2 * 0x1p-10;

bool IsKnown(float expected) { return std::bit_cast<uint32_t>(expected) != kUnknownBits; }

// Names the first of the results that `agree` rejects, and counts the rest.
std::string Compare(const JobResults& results, auto expected_row, auto agree) {
  std::string first;
  int wrong = 0;
  for (const auto& [row, values] : results.rows) {
    const float *actual = values.data(), *expected = expected_row(row);
    const size_t width = values.size();
    if (std::memcmp(actual, expected, width * sizeof(float)) == 0) continue;
    for (size_t i = 0; i < width; ++i) {
      if (agree(actual[i], expected[i]) || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
      if (wrong++ == 0)
        first = absl::StrFormat("element %d of row %d is %.9g, not %.9g", i, row, actual[i], expected[i]);
    }
  }
  return wrong == 0 ? "" : Cat(wrong, " wrong; ", first);
}

// As a root mean square.
double ErrorOverAll(const JobResults& results, const std::vector<float>& expected) {
  double squares = 0, count = 0;
  for (const auto& [row, values] : results.rows) {
    for (size_t i = 0; i < values.size(); ++i) {
      const float target = expected[row * values.size() + i];
      if (!IsKnown(target)) continue;
      squares += std::pow(values[i] - target, 2);
      ++count;
    }
  }
  return std::sqrt(squares / count);
}

}  // namespace

std::string CompareWithReference(const JobResults& results, const Case& known) {
  const Bounds& bounds = known.bounds;
  const bool in_halves = bounds.may_round_to_halves && results.rounded_to_halves;
  if (in_halves && bounds.magnifies) {
    const double error = ErrorOverAll(results, known.expected), limit = kHalfTolerance * bounds.floor;
    return error <= limit ? "" : absl::StrFormat("the errors' root mean square is %.3g, past %.3g", error, limit);
  }
  const double tolerance = in_halves ? kHalfTolerance : kTolerance;
  return Compare(
      results, [&](int32_t row) { return &known.expected[row * known.width()]; },
      [&](double a, float b) {
        return a == b || (!bounds.exact && std::abs(a - b) <= tolerance * (std::abs(b) + bounds.floor)) || !IsKnown(b);
      });
}

std::string CompareBits(const JobResults& results, const JobResults& first) {
  const std::string wrong = Compare(
      results, [&](int32_t row) { return first.rows.at(row).data(); },
      [](float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); });
  return wrong.empty() ? "" : Cat("against the bits of the first job, ", wrong);
}

}  // namespace gemcut::conformance
