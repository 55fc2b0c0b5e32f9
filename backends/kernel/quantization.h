// Symmetric quantization of a block by its largest magnitude (absmax), for every backend.
#pragma once

#include <numbers>

#include "backends/kernel/math.h"
#include "ir/encodings/encoding.h"

namespace gemcut::kernel {

// Dividing by anything smaller could overflow, so such a block's codes are all 0.
inline constexpr double kMinDivisor = 1e-36;

// Makes the Hadamard transform of a block orthonormal: 1 / sqrt(32).
inline constexpr double kHadamardFactor = std::numbers::sqrt2 / 8;

// For q8 activations: the scale, and the factor that turns an element into its code.
inline Val Q8Scale(Val absmax) { return absmax / kMaxInt8; }
inline Val Q8Factor(Val absmax) { return Select(absmax > kMinDivisor, kMaxInt8 / absmax, 0); }

// For a block of an 8-bit KV cache, in int8 or in fp8 (E4M3).
class KvQuantizer {
 public:
  KvQuantizer(bool is_int8, Val absmax) : is_int8_(is_int8), scale_(absmax / (is_int8 ? kMaxInt8 : kMaxE4M3)) {}

  Val Scaled(Val x) const { return Select(scale_ > kMinDivisor, x / scale_, 0); }
  Val Code(Val scaled) const { return is_int8_ ? RoundedBits(scaled) : FloatToE4M3Bits(scaled); }

  // Kernels read fp8 codes as f16s, which are smaller, and the stored scale makes up for that.
  Val StoredScale() const { return is_int8_ ? scale_ : scale_ * kE4M3OverHalf; }

 private:
  bool is_int8_;
  Val scale_;
};

}  // namespace gemcut::kernel
