#include "runtime/sampling/sampler.h"

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "runtime/platform/arithmetic.h"
#include "runtime/sampling/nucleus.h"
#include "runtime/sampling/softmax.h"

namespace gemcut {
namespace {

absl::Status CheckRange(std::string_view name, double value, double least, double most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return Invalid("the ", name, " is ", value, "; choose a value from ", least, " to ", most);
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
  const double fraction = RandomFraction(options_.seed, history.size());
  const int64_t size = std::ssize(logits.values);
  const int64_t count = options_.temperature == 0 ? 1 : options_.top_k == 0 ? size : options_.top_k;
  if (logits.is_whole() && count >= size && count > 1) return Draw(logits.values, fraction);

  const std::vector<TokenCandidate> top = TopK(logits.values, count);
  std::vector<float> top_logits(top.size());
  std::ranges::transform(top, top_logits.begin(), &TokenCandidate::score);
  const int32_t index = top[top.size() == 1 ? 0 : Draw(top_logits, fraction)].id;
  return logits.is_whole() ? index : logits.ids[index];
}

bool Sampler::ChangesLogits() const {
  return !options_.suppressed_ids.empty() || !options_.biases.empty() || options_.repeat_penalty != 1 ||
         options_.presence_penalty != 0 || options_.frequency_penalty != 0;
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

// Applies the temperature, top-p and min-p, and gives an index into `logits`.
int32_t Sampler::Draw(std::span<const float> logits, double fraction) {
  if (options_.top_p == 1) return Softmax(logits, options_.temperature, options_.min_p).Draw(fraction);

  const Softmax softmax(logits, options_.temperature);
  const double total = softmax.total_weight(), nucleus_weight = options_.top_p * total;
  // The tokens below this weight hold less than 1 - p between them, so none of them is in the nucleus.
  const auto outside = static_cast<float>((total - nucleus_weight) / static_cast<double>(logits.size()));
  softmax.Collect(std::max(outside, options_.min_p), candidates_);
  return candidates_.empty() ? 0 : DrawFromNucleus(candidates_, nucleus_weight, fraction);  // Empty if all are NaN.
}

}  // namespace gemcut
