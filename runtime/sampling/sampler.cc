#include "runtime/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

// Below e^-80 of the likeliest token's probability, a float is close to underflow and no draw can tell it from 0.
constexpr float kLeastExponent = -80;

absl::Status CheckRange(std::string_view name, double value, double least, double most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid("the ", name, " is ", value, "; choose a value from ", least, " to ", most);
}

constexpr int kBlock = 64;

bool AnyAbove(std::span<const float, kBlock> logits, float least) {
  int above = 0;  // No early exit, so that the loop vectorises.
  for (const float logit : logits) above |= logit > least ? 1 : 0;
  return above != 0;
}

std::unordered_map<int32_t, int> Occurrences(std::span<const int32_t> tokens) {
  std::unordered_map<int32_t, int> counts;
  for (const int32_t id : tokens) ++counts[id];
  return counts;
}

}  // namespace

absl::Status CheckSampling(const SamplingOptions& options) {
  RETURN_IF_ERROR(CheckRange("repeat penalty", options.repeat_penalty, 0.01F, 100));
  RETURN_IF_ERROR(CheckRange("presence penalty", options.presence_penalty, -100, 100));
  RETURN_IF_ERROR(CheckRange("frequency penalty", options.frequency_penalty, -100, 100));
  RETURN_IF_ERROR(CheckRange("temperature", options.temperature, 0, 100));
  RETURN_IF_ERROR(CheckRange("top-p", options.top_p, 0, 1));
  RETURN_IF_ERROR(CheckRange("min-p", options.min_p, 0, 1));
  if (options.top_k < 0) return Invalid("the top-k is ", options.top_k, "; choose a count, or 0 for all tokens");
  if (options.repeat_window < -1) {
    return Invalid("the repeat window is ", options.repeat_window, "; choose a count, or -1 for all tokens");
  }
  return absl::OkStatus();
}

double RandomFraction(uint64_t seed, uint64_t position) {
  return static_cast<double>(SplitMix64(SplitMix64(seed) + (position + 1) * kSplitMixStride) >> 11) * 0x1p-53;
}

int32_t Sampler::Sample(LogitsRow logits, std::span<const int32_t> history, int64_t prompt_size) {
  Penalize(logits, history, prompt_size);
  KeepTopK(logits.values, options_.temperature == 0 ? 1 : options_.top_k);
  if (!logits.is_whole()) {
    for (Candidate& candidate : candidates_) candidate.id = logits.ids[candidate.id];
    std::ranges::sort(candidates_, Likelier);  // KeepTopK does not sort a list that it keeps entirely.
  }
  if (candidates_.size() == 1) return candidates_.front().id;
  Weigh();
  if (options_.top_p < 1) KeepTopP();
  if (options_.min_p > 0) std::erase_if(candidates_, [&](const Candidate& c) { return c.score < options_.min_p; });
  return Draw(RandomFraction(options_.seed, history.size()));
}

// A penalty that lowers a logit lets at most one other into the top k. One that raises a logit may bring in any.
int32_t Sampler::TopKNeeded(int64_t history_size, int64_t reply_size) const {
  int64_t count = options_.temperature == 0 ? 1 : options_.top_k;
  if (count == 0 || options_.repeat_penalty < 1 || options_.presence_penalty < 0 || options_.frequency_penalty < 0)
    return 0;
  if (std::ranges::any_of(options_.biases, [](const auto& bias) { return bias.second > 0; })) return 0;
  count += std::ssize(options_.biases);
  if (options_.repeat_penalty != 1)
    count += options_.repeat_window < 0 ? history_size : std::min(options_.repeat_window, history_size);
  if (options_.presence_penalty != 0 || options_.frequency_penalty != 0) count += reply_size;
  return static_cast<int32_t>(std::min<int64_t>(count + std::ssize(options_.suppressed_ids), INT32_MAX));
}

void Sampler::Penalize(LogitsRow logits, std::span<const int32_t> history, int64_t prompt_size) const {
  for (const auto& [id, bias] : options_.biases) {
    if (float* logit = logits.Find(id)) *logit += bias;
  }
  if (const float penalty = options_.repeat_penalty; penalty != 1) {
    const size_t window = options_.repeat_window < 0 ? history.size() : options_.repeat_window;
    for (const auto& [id, count] : Occurrences(history.last(std::min(window, history.size())))) {
      if (float* logit = logits.Find(id)) *logit = *logit > 0 ? *logit / penalty : *logit * penalty;
    }
  }
  if (options_.presence_penalty != 0 || options_.frequency_penalty != 0) {
    for (const auto& [id, count] : Occurrences(history.subspan(prompt_size))) {
      if (float* logit = logits.Find(id))
        *logit -= options_.presence_penalty + static_cast<float>(count) * options_.frequency_penalty;
    }
  }
  for (const int32_t id : options_.suppressed_ids) {
    if (float* logit = logits.Find(id)) *logit = -std::numeric_limits<float>::infinity();
  }
}

// One pass with a heap. Most blocks have no logit above the lowest in the heap, and are skipped at once.
void Sampler::KeepTopK(std::span<const float> logits, int64_t count) {
  const auto size = static_cast<int32_t>(logits.size());
  candidates_.resize(count == 0 ? size : std::min<int64_t>(count, size));
  int32_t id = 0;
  for (; id < std::ssize(candidates_); ++id) candidates_[id] = {id, logits[id]};
  if (id == size) return;
  std::ranges::make_heap(candidates_, Likelier);
  for (float least = candidates_.front().score; id < size; ++id) {
    while (id % kBlock == 0 && id + kBlock < size && !AnyAbove(logits.subspan(id).first<kBlock>(), least)) id += kBlock;
    if (logits[id] <= least) continue;
    std::ranges::pop_heap(candidates_, Likelier);
    candidates_.back() = {id, logits[id]};
    std::ranges::push_heap(candidates_, Likelier);
    least = candidates_.front().score;
  }
  std::ranges::sort_heap(candidates_, Likelier);
}

void Sampler::Weigh() {
  const float top = std::ranges::max(candidates_, {}, &Candidate::score).score;
  for (Candidate& candidate : candidates_) {
    // The likeliest token gets a weight of 1, even if its logit is infinite.
    const float exponent = candidate.score == top ? 0 : (candidate.score - top) / options_.temperature;
    candidate.score = exponent < kLeastExponent ? 0 : std::exp(exponent);
  }
}

// A heap avoids sorting the tokens that are dropped.
void Sampler::KeepTopP() {
  const double total = TotalWeight();
  // The tokens below this weight hold less than 1 - p between them, so none of them is needed.
  const double negligible = (1.0 - options_.top_p) * total / static_cast<double>(candidates_.size());
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.score < negligible; });

  const auto less_likely = [](const Candidate& a, const Candidate& b) { return Likelier(b, a); };
  std::ranges::make_heap(candidates_, less_likely);
  auto kept = candidates_.end();
  double weight = 0;
  do {
    std::pop_heap(candidates_.begin(), kept--, less_likely);
    weight += kept->score;
  } while (weight < options_.top_p * total && kept != candidates_.begin());
  candidates_.erase(candidates_.begin(), kept);
}

double Sampler::TotalWeight() const {
  double total = 0;
  for (const Candidate& candidate : candidates_) total += candidate.score;
  return total;
}

int32_t Sampler::Draw(double fraction) const {
  const double target = fraction * TotalWeight();
  double weight = 0;
  for (const Candidate& candidate : candidates_) {
    weight += candidate.score;
    if (weight > target) return candidate.id;
  }
  return std::ranges::min(candidates_, Likelier).id;
}

}  // namespace gemcut
