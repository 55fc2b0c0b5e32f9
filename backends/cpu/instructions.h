// The few operations whose code differs between targets.
#pragma once

#include "backends/cpu/target.h"
#include "backends/kernel/expression.h"
#include "ir/encoding.h"

namespace gemcut::cpu {

using kernel::Val;
using kernel::Vals;

// a * b + c, rounded once where the target can.
Val MultiplyAdd(const Target& target, Val a, Val b, Val c);

// Reads `lanes` floats of any format as f32, and writes f32 as f32 or f16.
Val LoadFloats(const Target& target, FloatFormat format, int lanes, Val address);
Val ToStored(const Target& target, FloatFormat format, Val values);

// A running sum, in each 32-bit lane, of four unsigned codes times four signed activations.
class DotProduct {
 public:
  DotProduct(const Target& target, int code_bits) : target_(&target), code_bits_(code_bits) {}

  // Whether the sum is of (code - 128) * activation instead.
  static bool CentresCodes(const Target& target, int code_bits);

  // Both are vectors of i32. No activation is -128.
  void Add(Val codes, Val activations);
  Val Total();

 private:
  void AddOnAvx2(Val codes, Val activations);
  void AddToTotal(Val sums);
  void Widen();

  const Target* target_;
  int code_bits_;
  Val total_;
  Val narrow_;  // AVX2 sums in 16 bits for as long as that cannot overflow.
  int narrow_terms_ = 0;
};

}  // namespace gemcut::cpu
