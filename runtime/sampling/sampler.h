// Chooses the next token from a row of logits.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "runtime/executor/logits_row.h"
#include "runtime/platform/status.h"
#include "runtime/sampling/top_k.h"

namespace gemcut {

// The steps apply in the order of the fields, which is transformers' order. Each default changes nothing.
struct SamplingOptions {
  std::vector<int32_t> suppressed_ids;
  std::map<int32_t, float> biases;  // Added to the logits of these tokens.
  float repeat_penalty = 1;         // Divides the positive logits of recent tokens, and multiplies the negative ones.
  int64_t repeat_window = 64;       // How many tokens are recent, the prompt's included. -1 for all.
  float presence_penalty = 0;       // Subtracted for a token that is in the reply.
  float frequency_penalty = 0;      // Subtracted for each time that it is.
  float temperature = 1;            // 0 takes the likeliest token, and the lowest id among equals.
  int32_t top_k = 0;                // Keeps this many of the likeliest. 0 for all.
  float top_p = 1;                  // Keeps the fewest tokens that hold this share of the probability.
  float min_p = 0;                  // Keeps those at least this likely, relative to the likeliest.
  uint64_t seed = 0;
};

// Refuses values out of range.
absl::Status CheckSampling(const SamplingOptions& options);

// A number in [0, 1) that depends only on its arguments, so that no other work can disturb a sequence's draws.
double RandomFraction(uint64_t seed, uint64_t position);

class Sampler {
 public:
  // `options` must pass CheckSampling.
  explicit Sampler(SamplingOptions options) : options_(std::move(options)) {}

  // Chooses the token that follows `history`, whose first `prompt_size` tokens are the prompt. Changes `logits`.
  // A top-k list of at least TopKNeeded() logits gives the same token as the full row.
  int32_t Sample(LogitsRow logits, std::span<const int32_t> history, int64_t prompt_size);

  // Whether Sample may change the logits, which only penalties, biases and suppressed ids do.
  bool ChangesLogits() const;

  // How many of the highest logits Sample needs after a history and a reply of at most these lengths. 0 for all.
  int32_t TopKNeeded(int64_t history_size, int64_t reply_size) const;

 private:
  void Penalize(LogitsRow logits, std::span<const int32_t> history, int64_t prompt_size) const;
  int32_t Draw(std::span<const float> logits, double fraction);

  SamplingOptions options_;
  std::vector<TokenCandidate> candidates_;  // For top-p. Kept only to reuse its memory.
};

}  // namespace gemcut
