// Attention over some of a row's keys, kept in a form that can take in more.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

inline constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// For each head: `sums` has the values weighed by exp(score - highest), and `weights` has the highest score and the
// total of those weights. Both are addresses of f32.
class PartialAttention {
 public:
  static constexpr int64_t kWeightBytes = 8;

  PartialAttention(const Target& target, int64_t head_dim, Val sums, Val weights)
      : target_(&target), head_dim_(head_dim), sums_(sums), weights_(weights) {}

  Val sums() const { return sums_; }

  // The same, from a later head on.
  PartialAttention From(Val head) const;

  void Clear(Val heads) const;

  // Takes the highest score and the total of more keys into the first head's weights. Its sums must then be merged with
  // theirs by Merged().
  struct Factors {
    Val earlier, more;
  };
  Factors Reweigh(Val highest, Val total) const;
  Val Merged(const Factors& factors, Val earlier_sum, Val more) const;

  // Takes in the keys of `more`, which may have none.
  void Add(const PartialAttention& more, Val heads) const;

  // Turns the sums into the result.
  void Finish(Val heads) const;

 private:
  Val highest() const { return Load(kernel::F32(), weights_); }
  Val total() const { return Load(kernel::F32(), weights_ + 4); }
  void SetWeights(Val highest, Val total) const;
  void UpdateSums(llvm::function_ref<Val(Val sum, Val i)> update) const;

  const Target* target_;
  int64_t head_dim_;
  Val sums_, weights_;
};

}  // namespace gemcut::cpu
