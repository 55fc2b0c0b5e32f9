// Finds the highest logits of a row.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace gemcut {

// A row is scanned in blocks of this many logits, and a block whose maximum is too low is skipped.
inline constexpr int32_t kLogitBlock = 64;

struct TokenCandidate {
  int32_t id;
  float score;  // A logit, or a weight of a softmax.
};

// Orders by falling score, and the lower id first among equals.
inline constexpr auto kLikelier = [](const TokenCandidate& a, const TokenCandidate& b) {
  return a.score != b.score ? a.score > b.score : a.id < b.id;
};

// Minus infinity for no logits.
float MaxLogit(std::span<const float> logits);

// The `count` highest logits, or all if there are fewer, in the order of kLikelier.
std::vector<TokenCandidate> TopK(std::span<const float> logits, int64_t count);

}  // namespace gemcut
