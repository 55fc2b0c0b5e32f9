#include "runtime/sampling/logprobs.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace gemcut {

Logprobs LogprobsOf(std::span<const float> logits, int32_t chosen, int likeliest) {
  constexpr float kNegligible = -32;  // A million such tokens change no bit of the result.
  const float top = std::ranges::max(logits);
  double total = 0;
  Logprobs result = {.chosen = {chosen, logits[chosen]}};
  std::vector<ScoredToken>& kept = result.likeliest;
  if (likeliest > 0) kept.reserve(likeliest + 1);
  for (int32_t id = 0; id < std::ssize(logits); ++id) {
    const float logit = logits[id];
    if (logit - top > kNegligible) total += std::exp(logit - top);
    if (std::ssize(kept) == likeliest && (kept.empty() || logit <= kept.back().logprob)) continue;
    kept.insert(std::ranges::upper_bound(kept, logit, std::greater(), &ScoredToken::logprob), {id, logit});
    if (std::ssize(kept) > likeliest) kept.pop_back();
  }
  const double offset = top + std::log(total);
  const auto normalize = [&](ScoredToken& token) { token.logprob = static_cast<float>(token.logprob - offset); };
  normalize(result.chosen);
  std::ranges::for_each(kept, normalize);
  return result;
}

}  // namespace gemcut
