#include "runtime/executor/assistant.h"

#include <algorithm>
#include <limits>

#include "runtime/executor/model.h"
#include "runtime/executor/step_checks.h"

namespace gemcut {

Assistant::Assistant(Executor& executor, const schema::EntryPoint& entry, const schema::Manifest& manifest,
                     int32_t sequence)
    : executor_(executor),
      entry_(entry),
      sequence_(sequence),
      state_size_(manifest.model()->hidden_size()),
      scored_tokens_(FirstOutput(entry).width()),
      logits_(manifest.model()->vocab_size()) {}

void Assistant::Follow(const schema::EntryPoint& entry, int64_t wanted, int64_t length, int64_t others) {
  const int64_t oldest = length - 1 - kShortRewind;
  model_states_.erase(model_states_.begin(), model_states_.lower_bound(oldest));
  for (int64_t position = std::max(length - wanted, oldest); position < length; ++position) {
    const float* state = executor_.Output(entry, kStatesOutput) + (others + position - (length - wanted)) * state_size_;
    model_states_[position].assign(state, state + state_size_);
  }
  ahead_.clear();
}

void Assistant::Rewind(int64_t length) {
  model_states_.erase(model_states_.lower_bound(length), model_states_.end());
  ahead_.clear();
}

absl::StatusOr<std::span<float>> Assistant::Draft(int64_t length, std::span<const int32_t> ahead) {
  RETURN_IF_ERROR(CheckTokenIds(ahead, std::ssize(logits_)));
  const auto first_state = model_states_.find(length - 1);
  if (ahead.empty() || first_state == model_states_.end()) return std::span<float>();
  if (ahead_.empty() || !std::ranges::equal(ahead_, ahead.first(ahead.size() - 1))) {
    ahead_.clear();
    state_ = first_state->second;
  }
  for (const int32_t token : ahead.subspan(ahead_.size())) {
    RETURN_IF_ERROR(Step(static_cast<int32_t>(length), token));
  }
  return std::span(logits_);
}

// Every token of a round stands at the first one's position, and sees the keys that the token before that saw.
absl::Status Assistant::Step(int32_t position, int32_t token) {
  const Batch batch = {.tokens = {token},
                       .positions = {position - 1},
                       .sequences = {sequence_},
                       .wanted = {0},
                       .inputs = {{kStatesInput, state_}, {kRotaryPositionsInput, std::vector{position}}}};
  ASSIGN_OR_RETURN(const float* scores, executor_.Run(entry_, batch));
  RETURN_IF_ERROR(CheckFinite(std::span(scores, scored_tokens_), "draft logits"));
  std::copy_n(executor_.Output(entry_, kStatesOutput), state_size_, state_.begin());
  ahead_.push_back(token);
  const float* ids = executor_.Output(entry_, kTokensOutput);
  if (ids == nullptr) {
    std::copy_n(scores, scored_tokens_, logits_.begin());
    return absl::OkStatus();
  }
  std::ranges::fill(logits_, -std::numeric_limits<float>::infinity());
  for (int64_t i = 0; i < scored_tokens_; ++i) {
    // The ids come from the weights, which opening an artifact does not check.
    if (ids[i] >= 0 && ids[i] < static_cast<float>(logits_.size())) logits_[static_cast<size_t>(ids[i])] = scores[i];
  }
  return absl::OkStatus();
}

}  // namespace gemcut
