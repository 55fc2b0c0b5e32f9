#include "frontend/quantized/half_range.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gemcut {
namespace {

constexpr int kFloatMantissa = 23, kHalfMantissa = 10;
constexpr int kHalfMaxExponent = 15, kHalfLastPlace = -24;  // The second is that of a subnormal.

// A summary of some finite floats, by the bits of their magnitudes.
struct Magnitudes {
  uint32_t below_least = UINT32_MAX;  // One less than the least that is not 0.
  uint32_t largest = 0;
  uint32_t any = 1 << kFloatMantissa;  // Each bit that some mantissa has, under a leading 1.

  explicit Magnitudes(const Scales& scales) {
    scales.ForEachChunk([&](std::span<const float> values) {
      Magnitudes sum = *this;  // A local vectorizes.
      for (const float value : values) {
        const auto bits = std::bit_cast<uint32_t>(std::abs(value));
        sum.below_least = std::min(sum.below_least, bits - 1);
        sum.largest = std::max(sum.largest, bits);
        sum.any |= bits;
      }
      *this = sum;
    });
  }

  // Those that an f16 keeps.
  int MantissaBits() const { return std::min(kFloatMantissa - std::countr_zero(any), kHalfMantissa); }
  bool Underflows() const {
    return largest != 0 && std::bit_cast<float>(below_least + 1) < std::ldexp(1.0f, kHalfLastPlace + MantissaBits());
  }
};

}  // namespace

float FactorForHalves(const Scales& scales, const std::optional<Scales>& biases, int bits) {
  double largest_weight = 0;
  bool underflows = false;
  for (const Scales* numbers : {&scales, biases ? &*biases : nullptr}) {
    if (numbers == nullptr) continue;
    const Magnitudes magnitudes(*numbers);
    largest_weight += std::ldexp(double{std::bit_cast<float>(magnitudes.largest)}, numbers == &scales ? bits : 0);
    underflows |= numbers->tensor.encoding->float_format != FloatFormat::kF16 && magnitudes.Underflows();
  }
  if (!underflows && largest_weight < 1 << kHalfMaxExponent) return 1.0f;
  return std::ldexp(1.0f, std::max(std::ilogb(largest_weight) + 1 - kHalfMaxExponent, -126));
}

}  // namespace gemcut
