// The softmax of a row of logits, kept as one sum for each block of tokens.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/sampling/top_k.h"

namespace gemcut {

// A token's weight is e^((logit - max_logit) / temperature): its probability relative to the likeliest token's.
// The arithmetic calls no maths library and sums in a fixed order, so every machine gives the same results.
class Softmax {
 public:
  // Weights below `min_weight`, which is at most 1, count as 0. `logits` must not be empty, and must outlive this.
  explicit Softmax(std::span<const float> logits, float temperature = 1, float min_weight = 0);

  float max_logit() const { return max_logit_; }
  double total_weight() const { return total_weight_; }

  // The first token at which the cumulative weight, in the order of ids, exceeds this fraction of the total.
  int32_t Draw(double fraction) const;

  // Replaces `candidates` with the tokens that have at least this weight, in the order of ids.
  void Collect(float min_weight, std::vector<TokenCandidate>& candidates) const;

 private:
  using Weights = std::array<float, kLogitBlock>;

  struct Block {
    float max_logit;
    double weight = 0;
  };

  std::span<const float> LogitsOf(size_t block) const;
  Weights WeightsOf(size_t block) const;
  float Exponent(float logit) const;
  bool MayReach(const Block& block, float weight) const;

  std::span<const float> logits_;
  float temperature_, min_weight_, max_logit_;
  std::vector<Block> blocks_;
  double total_weight_ = 0;
};

}  // namespace gemcut
