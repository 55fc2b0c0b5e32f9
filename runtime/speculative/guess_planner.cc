#include "runtime/speculative/guess_planner.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gemcut {
namespace {

// What a row is taken to add until one is measured, and what the estimate drifts back to while none is, so that one
// slow step cannot switch guessing off for good.
double UsualRowShare(double sequences) { return 1 / (3 + sequences); }

// While asking does not pay, it may still take this share of the time, to notice when it would again.
constexpr double kProbingShare = 0.01;

}  // namespace

void GuessPlanner::HitRate::Add(bool was_right) {
  constexpr double kKept = 0.93;
  hits = hits * kKept + (was_right ? 1 : 0);
  tries = tries * kKept + 1;
}

void GuessPlanner::BeginStep(int64_t sequences) {
  sequences_ = static_cast<double>(sequences);
  ++steps_unasked_;
  probing_credit_ = std::min(probing_credit_ + kProbingShare / sequences_, kMostProbingCredit);
  reach_ = expected_tokens_ = 1;
  expected_seconds_ = plain_seconds_;
}

bool GuessPlanner::Pays(double chance, double seconds) const {
  constexpr double kMargin = 1.1;  // Both sides are estimates, so a near tie is not worth the risk.
  return reach_ * chance * expected_seconds_ > kMargin * seconds * (expected_tokens_ + sequences_ - 1);
}

bool GuessPlanner::WorthAsking() {
  if (plain_seconds_ == 0) return false;
  const double seconds = asking_seconds_ + row_share_ * plain_seconds_;
  is_probing_ = asking_seconds_ * sequences_ > kProbingShare * plain_seconds_ && !Pays(overall_.value(), seconds);
  // A probe is one guess a step, and goes on for as long as it is right if that could pay.
  const bool may_probe = steps_unasked_ > 0 && (probing_credit_ > 0 || (was_right_ && Pays(1, seconds)));
  if (is_probing_ && !may_probe) return false;
  is_behind_ = std::exchange(steps_unasked_, 0) > 1;
  expected_seconds_ += asking_seconds_;
  return true;
}

bool GuessPlanner::Admit(int grade) {
  // A higher grade that has hardly been seen is at least as good as the lower ones.
  double chance = by_grade_[grade].value();
  for (int lower = 0; lower < grade && by_grade_[grade].tries < 3; ++lower) {
    chance = std::max(chance, by_grade_[lower].value());
  }
  if (!Pays(chance, row_share_ * plain_seconds_)) return false;
  reach_ *= chance;
  expected_tokens_ += reach_;
  expected_seconds_ += row_share_ * plain_seconds_;
  return true;
}

void GuessPlanner::NoteAsking(double seconds) {
  if (is_probing_) probing_credit_ -= seconds / plain_seconds_;
  if (asking_seconds_ == 0) asking_seconds_ = seconds;
  // After a pause a drafter first reads the tokens that it missed, which its next guesses will not have to.
  asking_seconds_ = std::lerp(asking_seconds_, seconds, seconds < asking_seconds_ ? 0.5 : is_behind_ ? 0 : 0.2);
}

void GuessPlanner::NoteGuess(int grade, bool was_right) {
  by_grade_[grade].Add(was_right);
  overall_.Add(was_right);
  was_right_ = was_right;
}

void GuessPlanner::NoteStep(int64_t guesses, double seconds) {
  if (plain_seconds_ == 0) {
    plain_seconds_ = seconds;
    row_share_ = UsualRowShare(sequences_);
  } else if (guesses == 0) {
    // A step can be slowed by chance, but not hastened.
    plain_seconds_ = std::lerp(plain_seconds_, seconds, seconds < plain_seconds_ ? 0.5 : 0.1);
    row_share_ = std::lerp(row_share_, UsualRowShare(sequences_), 0.002);
  } else {
    const double trust = 1 - 3.0 / static_cast<double>(guesses + 3);  // More rows drown more noise.
    const double share = (seconds / plain_seconds_ - 1) / static_cast<double>(guesses);
    row_share_ = std::lerp(row_share_, std::clamp(share, 0.01, 1.5), trust);
  }
}

}  // namespace gemcut
