// Decides how many drafts a step should verify, from their recent acceptance rates and from what steps have cost.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/speculative/drafter.h"
#include "runtime/speculative/probing_budget.h"

namespace gemcut {

// Plans one step at a time: BeginStep, then WorthDrafting and Admit for each draft until either says no.
//
// While drafting does not pay, the planner still probes with an occasional draft, to notice when it would pay again.
// One budget covers those drafts, the drafter's prefill, and its catching up on the tokens that it missed.
class DraftPlanner {
 public:
  // A draft delays all the `sequences` of the step, and helps only one. `backlog` is Drafter::Backlog.
  void BeginStep(int64_t sequences, int64_t backlog);

  // True until the drafter has been tried, since no trial can do without the prompt, and then while it pays.
  bool WorthPrefilling() const;

  // Whether another draft is likely to repay the drafter's time.
  bool WorthDrafting();

  // Adds a draft to the step, if that raises the expected tokens per second.
  bool Admit(int confidence);

  void NotePrompt() { budget_.RenewTrial(); }
  // The reply is copying earlier text, so a drafter that did not pay deserves another trial.
  void NoteCopying();
  void NotePrefill(int64_t tokens, double seconds);
  void NoteDrafting(double seconds);
  // A draft counts if all before it were right, even if it was not admitted. So the rate is known at no cost in rows.
  void NoteDraft(int confidence, bool was_right);
  void NoteAccepted(int64_t drafts);
  void NoteStep(int64_t drafts, double seconds);

 private:
  // The share of recent drafts that were right. It starts at 0, so a drafter gets rows only after some successes.
  struct AcceptanceRate {
    double hits = 0;
    double tries = 1;

    double value() const { return hits / tries; }
    void Add(bool was_right);
  };

  bool Pays(double chance, double seconds) const;
  double DraftSeconds() const { return drafting_seconds_ + row_share_ * plain_seconds_; }
  double CatchUpSteps() const;
  void NoteBacklog(int64_t tokens, double seconds);

  std::array<AcceptanceRate, kConfidenceLevels> by_confidence_;
  AcceptanceRate overall_;
  double plain_seconds_ = 0;  // Of a step with no draft. 0 until there has been one.
  double row_share_ = 0;      // The time that each draft adds to a step, as a share of `plain_seconds_`.
  double drafting_seconds_ = 0;
  int64_t steps_since_draft_ = 0;
  double backlog_token_seconds_ = 0;  // The drafter's time for each token of a backlog. 0 until it is measured.
  double prefill_seconds_ = 0;        // Not yet charged to the budget.
  ProbingBudget budget_;
  bool was_right_ = false;  // Of the last draft.

  // Of the draft being made.
  int64_t backlog_ = 0;
  bool is_probing_ = false;
  bool is_catching_up_ = false;  // The drafter has skipped steps, and must first compute their tokens.

  // Of the step being planned.
  double sequences_ = 1;
  double all_right_chance_ = 1;  // The chance that all its drafts are accepted.
  double expected_tokens_ = 1;
  double expected_seconds_ = 0;
};

}  // namespace gemcut
