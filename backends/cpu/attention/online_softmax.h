// The state of the online softmax (Milakov and Gimelshein, 2018) over some of a row's keys.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

inline constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// For each head, `accumulators` has the sum of the values, each times exp(score - running max). `stats` has that
// running maximum and the denominator, which is the sum of those factors. Both are addresses of f32.
class OnlineSoftmax {
 public:
  static constexpr int64_t kStatsBytes = 8;

  OnlineSoftmax(const Target& target, int64_t head_dim, Val accumulators, Val stats)
      : target_(&target), head_dim_(head_dim), accumulators_(accumulators), stats_(stats) {}

  Val accumulators() const { return accumulators_; }

  // The state of the heads from `head` on.
  OnlineSoftmax From(Val head) const;

  void Clear(Val heads) const;

  // Merges the maximum and the denominator of more keys into the first head's. The caller must then merge the
  // accumulators with Merged() and the factors that this returns.
  struct Factors {
    Val earlier, more;
  };
  Factors MergeStats(Val max, Val denominator) const;
  // The same for as many heads as the vectors have lanes.
  Factors MergeStatsOfHeads(Val max, Val denominator) const;
  Val Merged(const Factors& factors, Val earlier_sum, Val more) const;

  // Merges in the state of `more`, which may have no keys.
  void Add(const OnlineSoftmax& more, Val heads) const;

  // Divides the accumulators by the denominator.
  void Finish(Val heads) const;

 private:
  Val running_max() const { return Load(kernel::F32(), stats_); }
  Val denominator() const { return Load(kernel::F32(), stats_ + 4); }
  void SetStats(Val max, Val denominator) const;
  void UpdateAccumulators(llvm::function_ref<Val(Val sum, Val i)> update) const;

  const Target* target_;
  int64_t head_dim_;
  Val accumulators_, stats_;
};

}  // namespace gemcut::cpu
