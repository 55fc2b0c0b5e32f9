#include "runtime/sampling/logprobs.h"

#include <cmath>

#include "runtime/sampling/softmax.h"
#include "runtime/sampling/top_k.h"

namespace gemcut {

Logprobs LogprobsOf(std::span<const float> logits, int32_t chosen, int likeliest) {
  const Softmax softmax(logits);
  const double offset = softmax.max_logit() + std::log(softmax.total_weight());
  const auto scored = [&](int32_t id) { return ScoredToken{id, static_cast<float>(logits[id] - offset)}; };
  Logprobs result = {.chosen = scored(chosen)};
  for (const TokenCandidate& candidate : TopK(logits, likeliest)) result.likeliest.push_back(scored(candidate.id));
  return result;
}

}  // namespace gemcut
