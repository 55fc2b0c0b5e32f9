#include "runtime/speculative/draft_planner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gemcut {
namespace {

// The assumed cost of a row. The estimate drifts back to it while no row is measured, so that one slow step cannot
// switch drafting off for good.
double UsualRowShare(double sequences) { return 1 / (3 + sequences); }

constexpr double kMargin = 1.1;  // Both sides of a comparison are estimates, so a near tie is not worth the risk.

}  // namespace

void DraftPlanner::AcceptanceRate::Add(bool was_right) {
  constexpr double kDecay = 0.93;
  hits = hits * kDecay + (was_right ? 1 : 0);
  tries = tries * kDecay + 1;
}

void DraftPlanner::BeginStep(int64_t sequences, int64_t backlog) {
  sequences_ = static_cast<double>(sequences);
  backlog_ = backlog;
  ++steps_since_draft_;
  if (plain_seconds_ > 0) budget_.Borrow(std::exchange(prefill_seconds_, 0) / plain_seconds_);
  budget_.Earn(ProbingBudget::kShare / sequences_, CatchUpSteps());
  all_right_chance_ = expected_tokens_ = 1;
  expected_seconds_ = plain_seconds_;
}

bool DraftPlanner::Pays(double chance, double seconds) const {
  return all_right_chance_ * chance * expected_seconds_ > kMargin * seconds * (expected_tokens_ + sequences_ - 1);
}

// One token of backlog is usual after a step whose drafts were all accepted, and is part of a draft's own time.
double DraftPlanner::CatchUpSteps() const {
  if (backlog_ <= 1 || plain_seconds_ == 0) return 0;
  constexpr double kUsualPrefillSpeedup = 8;
  const double measured = std::min(backlog_token_seconds_, drafting_seconds_);  // Any more was noise.
  const double token_seconds = measured > 0 ? measured : drafting_seconds_ / kUsualPrefillSpeedup;
  return static_cast<double>(backlog_) * token_seconds / plain_seconds_;
}

bool DraftPlanner::WorthPrefilling() const {
  return drafting_seconds_ == 0 || overall_.value() * plain_seconds_ > kMargin * DraftSeconds() * sequences_;
}

bool DraftPlanner::WorthDrafting() {
  if (plain_seconds_ == 0) return false;
  const double seconds = DraftSeconds();
  is_probing_ =
      drafting_seconds_ * sequences_ > ProbingBudget::kShare * plain_seconds_ && !Pays(overall_.value(), seconds);
  // Probing makes one draft a step. It goes on without credit while its drafts are right, if right drafts would pay.
  const bool may_probe =
      steps_since_draft_ > 0 && (budget_.Affords(CatchUpSteps()) || (was_right_ && Pays(1, seconds)));
  if (is_probing_ && !may_probe) return false;
  is_catching_up_ = std::exchange(steps_since_draft_, 0) > 1;
  expected_seconds_ += drafting_seconds_;
  return true;
}

bool DraftPlanner::Admit(int confidence) {
  // A level that has hardly been seen is assumed to be at least as good as the lower ones.
  double chance = by_confidence_[confidence].value();
  for (int lower = 0; lower < confidence && by_confidence_[confidence].tries < 3; ++lower) {
    chance = std::max(chance, by_confidence_[lower].value());
  }
  if (!Pays(chance, row_share_ * plain_seconds_)) return false;
  all_right_chance_ *= chance;
  expected_tokens_ += all_right_chance_;
  expected_seconds_ += row_share_ * plain_seconds_;
  return true;
}

void DraftPlanner::NoteCopying() {
  if (Pays(1, DraftSeconds())) budget_.LendTrial(CatchUpSteps());
}

// The time of a few tokens is mostly that of reading the weights, and says little about that of many.
void DraftPlanner::NoteBacklog(int64_t tokens, double seconds) {
  constexpr int64_t kFewestTokens = 8;
  if (tokens >= kFewestTokens) backlog_token_seconds_ = seconds / static_cast<double>(tokens);
}

void DraftPlanner::NotePrefill(int64_t tokens, double seconds) {
  prefill_seconds_ += seconds;
  NoteBacklog(tokens, seconds);
}

void DraftPlanner::NoteDrafting(double seconds) {
  if (is_probing_) budget_.Spend(seconds / plain_seconds_);
  NoteBacklog(std::exchange(backlog_, 0), seconds - drafting_seconds_);
  if (drafting_seconds_ == 0) drafting_seconds_ = seconds;
  // The time that a drafter takes to catch up says nothing about its later drafts.
  drafting_seconds_ = std::lerp(drafting_seconds_, seconds,
                                seconds < drafting_seconds_ ? 0.5
                                : is_catching_up_           ? 0
                                                            : 0.2);
}

void DraftPlanner::NoteDraft(int confidence, bool was_right) {
  by_confidence_[confidence].Add(was_right);
  overall_.Add(was_right);
  was_right_ = was_right;
}

// A little of what drafts save goes to the budget, so that a good drafter outlasts a run of misses.
void DraftPlanner::NoteAccepted(int64_t drafts) {
  constexpr double kIncomePerDraft = 0.05;
  budget_.Earn(kIncomePerDraft * static_cast<double>(drafts) / sequences_, 0);
  budget_.RenewTrial();
}

void DraftPlanner::NoteStep(int64_t drafts, double seconds) {
  if (plain_seconds_ == 0) {
    plain_seconds_ = seconds;
    row_share_ = UsualRowShare(sequences_);
  } else if (drafts == 0) {
    // Noise only ever slows a step, so a quicker one is trusted more.
    plain_seconds_ = std::lerp(plain_seconds_, seconds, seconds < plain_seconds_ ? 0.5 : 0.1);
    row_share_ = std::lerp(row_share_, UsualRowShare(sequences_), 0.002);
  } else {
    const double trust = 1 - 3.0 / static_cast<double>(drafts + 3);  // With more rows, noise matters less.
    const double share = (seconds / plain_seconds_ - 1) / static_cast<double>(drafts);
    row_share_ = std::lerp(row_share_, std::clamp(share, 0.01, 1.5), trust);
  }
}

}  // namespace gemcut
