#include "runtime/speculative/speculator.h"

#include <algorithm>

#include "runtime/executor/model.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/speculative/lookup_drafter.h"

namespace gemcut {

Speculator::Speculator(std::unique_ptr<Drafter> drafter, Clock clock)
    : drafter_(std::move(drafter)), clock_(std::move(clock)) {
  if (!clock_) clock_ = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
}

absl::Status Speculator::Prefill(std::span<const int32_t> prompt) {
  planner_.NotePrompt();
  if (!planner_.WorthPrefilling()) return absl::OkStatus();
  const int64_t backlog = drafter_->Backlog(prompt);
  const double start = clock_();
  RETURN_IF_ERROR(drafter_->Prefill(prompt));
  planner_.NotePrefill(backlog + 1, clock_() - start);
  return absl::OkStatus();
}

// A prompt of one token empties a draft model's cache, since a prompt's last token is always computed again.
absl::Status Speculator::Reset() {
  constexpr int32_t kOneToken[] = {0};
  planner_ = {};
  drafts_.clear();
  return drafter_->Prefill(kOneToken);
}

absl::StatusOr<std::vector<int32_t>> Speculator::Draft(std::span<const int32_t> tokens, int64_t most,
                                                       int64_t vocab_size, ChooseToken choose, int64_t sequences) {
  std::vector<int32_t> extended(tokens.begin(), tokens.end());
  drafts_.clear();
  const int64_t backlog = drafter_->Backlog(tokens);
  planner_.BeginStep(sequences, backlog);
  // A model that has begun to copy is easy to draft for, and seeing that takes no step of the drafter.
  constexpr size_t kCopiedTokens = 16;
  if (backlog > 1 && LongestRepeat(tokens, kCopiedTokens).length == kCopiedTokens) planner_.NoteCopying();
  while (std::ssize(drafts_) < std::min(most, kShortRewind) && planner_.WorthDrafting()) {
    const double start = clock_();
    ASSIGN_OR_RETURN(const std::optional<DraftToken> next, drafter_->Next(extended, choose));
    planner_.NoteDrafting(clock_() - start);
    if (!next || next->token >= vocab_size) break;
    drafts_.push_back(*next);
    if (!planner_.Admit(next->confidence)) break;
    extended.push_back(next->token);
  }
  return std::vector(extended.begin() + std::ssize(tokens), extended.end());
}

void Speculator::Learn(std::span<const int32_t> sampled, int64_t drafts, double seconds) {
  planner_.NoteStep(drafts, seconds);
  for (size_t i = 0; i < std::min(drafts_.size(), sampled.size()); ++i) {
    planner_.NoteDraft(drafts_[i].confidence, drafts_[i].token == sampled[i]);
  }
  if (sampled.size() > 1) planner_.NoteAccepted(std::ssize(sampled) - 1);
  drafts_.clear();
}

}  // namespace gemcut
