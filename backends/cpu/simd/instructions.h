// The few operations whose code differs between targets.
#pragma once

#include <array>

#include "backends/cpu/simd/target.h"
#include "backends/kernel/expression.h"
#include "ir/encodings/encoding.h"

namespace gemcut::cpu {

using kernel::Val;
using kernel::Vals;

// a * b + c, rounded once where the target can.
Val MultiplyAdd(const Target& target, Val a, Val b, Val c);

// Reads `lanes` floats of any format but E4M3 as f32, and writes f32 as f32 or f16.
Val LoadFloats(const Target& target, FloatFormat format, int lanes, Val address);
Val ToStored(const Target& target, FloatFormat format, Val values);

// Reads an E4M3 for each lane of `scales`, and multiplies the two.
Val LoadScaledE4M3(const Target& target, Val address, Val scales);

// Replaces each byte of an i32 or a vector of them, which must be below 16, by its entry in the table.
Val LookUpBytes(const Target& target, const std::array<uint8_t, 16>& table, Val words);

// A running sum, in each 32-bit lane, of four unsigned codes times four signed activations.
class DotProduct {
 public:
  DotProduct(const Target& target, int largest_code) : target_(&target), largest_code_(largest_code) {}

  // Whether codes that could be this large must be given as signed bytes instead. No activation may then be -128.
  static bool NeedsSignedCodes(const Target& target, int largest_code);

  // Both are vectors of i32.
  void Add(Val codes, Val activations);
  Val Total();

 private:
  void AddInPairs(Val codes, Val activations);
  void AddToTotal(Val sums);
  void Widen();

  const Target* target_;
  int largest_code_;
  Val total_;
  Val narrow_;  // vpmaddubsw sums in 16 bits for as long as that cannot overflow.
  int narrow_terms_ = 0;
};

}  // namespace gemcut::cpu
