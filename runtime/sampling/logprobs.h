// How likely the model found a token, before any penalty, mask or temperature.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gemcut {

struct ScoredToken {
  int32_t id;
  float logprob;

  bool operator==(const ScoredToken&) const = default;
};

struct Logprobs {
  ScoredToken chosen;
  std::vector<ScoredToken> likeliest;  // In order, and the lower id first among equals.

  bool operator==(const Logprobs&) const = default;
};

// `logits` must be finite.
Logprobs LogprobsOf(std::span<const float> logits, int32_t chosen, int likeliest);

}  // namespace gemcut
