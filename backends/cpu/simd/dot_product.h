// Integer dot products on x86 and in portable code. Arm's are in matmul/neon_steps.cc.
#pragma once

#include "backends/cpu/simd/instructions.h"

namespace gemcut::cpu {

// A running sum, in each 32-bit lane, of four unsigned codes times four signed activations.
class DotProduct {
 public:
  DotProduct(const Target& target, int largest_code) : target_(&target), largest_code_(largest_code) {}

  // Whether codes that could be this large must be given as signed bytes instead. No activation may then be -128.
  static bool NeedsSignedCodes(const Target& target, int largest_code);

  // Subtracts `centre` from every code to come. `negated_sums` are those of all their activations, as in Q8Block. They
  // come in this many `quads`.
  void Centre(int centre, Val negated_sums, int quads);

  // For vpmaddubsw only: multiplies the total by what Multiplier makes of some small integers. A centred
  // sum must then fit in 16 bits.
  void MultiplyBy(Val multiplier);
  static Val Multiplier(Val integers) { return (integers & 0xFFFF) | (integers << 16); }

  // Both arguments are vectors of i32.
  void Add(Val codes, Val activations);
  Val Total();

 private:
  void AddInPairs(Val codes, Val activations);
  void AddToTotal(Val sums);
  void Widen();
  static Val SumPairs(Val shorts, Val factors);

  const Target* target_;
  int largest_code_;
  Val total_, multiplier_;
  Val narrow_;  // vpmaddubsw sums in 16 bits for as long as that cannot overflow.
  int narrow_terms_ = 0;
  bool ends_in_range_ = false;
};

}  // namespace gemcut::cpu
