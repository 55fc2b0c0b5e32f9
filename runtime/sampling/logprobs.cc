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
  const std::vector<TokenCandidate> top = TopK(logits, likeliest);
  result.likeliest.reserve(top.size());  // A reply holds many of these, so none has room to spare.
  for (const TokenCandidate& candidate : top) result.likeliest.push_back(scored(candidate.id));
  return result;
}

}  // namespace gemcut
