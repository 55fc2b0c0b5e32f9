// Functions built from plain arithmetic, so that kernels import nothing and a value's bits never depend on its lane.
#pragma once

#include <utility>

#include "backends/kernel/expression.h"

namespace gemcut::kernel {

// While one is alive, the functions below evaluate their polynomials with fused multiply-adds, if the target has them.
class FusedPolynomials {
 public:
  explicit FusedPolynomials(bool has_fma);
  FusedPolynomials(const FusedPolynomials&) = delete;
  FusedPolynomials& operator=(const FusedPolynomials&) = delete;
  ~FusedPolynomials();

 private:
  bool outer_;
};

// All take f32 scalars or vectors, and pass NaN on.
Val Exp(Val x);  // Exactly 0 below -87, and finite above 88.
Val Tanh(Val x);
Val Silu(Val x);
Val GeluTanh(Val x);
Val GeluErf(Val x);
Val Round(Val x);  // To nearest, ties to even. For magnitudes below 2^22.
std::pair<Val, Val> CosSin(Val x);
std::pair<Val, Val> CosSinWithoutF64(Val x);  // Within 2e-7, for magnitudes below 2^24.

// The bits of the nearest integer, ties to even, in the low half of an i32. For magnitudes below 2^15.
Val RoundedBits(Val x);

// Reduces a vector's lanes, a power of two of them, as a tree. The order is the same on every target.
Val Reduce(Val vector, Val (*combine)(Val, Val));
inline Val Sum(Val vector) {
  return Reduce(vector, [](Val a, Val b) { return a + b; });
}

// Widens the bits of an f16, for targets with no instruction for it.
Val HalfBitsToFloat(Val bits);

// The bits of the nearest f16 or E4M3, ties to even, in an i32. E4M3 is for magnitudes up to 448.
Val FloatToHalfBits(Val x);
Val FloatToE4M3Bits(Val x);

// The arithmetic of one of the dialect's pointwise ops. `x` has an element, or a vector of them, for each operand.
Val PointwiseValue(mlir::Operation* op, const Vals& x);

}  // namespace gemcut::kernel
