#include "runtime/speculative/speculator.h"

#include <algorithm>

#include "runtime/executor/model.h"
#include "runtime/platform/stopwatch.h"

namespace gemcut {

Speculator::Speculator(std::unique_ptr<Drafter> drafter, Clock clock)
    : drafter_(std::move(drafter)), clock_(std::move(clock)) {
  if (!clock_) clock_ = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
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
  planner_.BeginStep(sequences);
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
  drafts_.clear();
}

}  // namespace gemcut
