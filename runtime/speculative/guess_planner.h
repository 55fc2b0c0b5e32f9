// Decides how many guesses a step should check, from how often guesses have been right and what steps have cost.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/speculative/drafter.h"

namespace gemcut {

// Plans one step at a time: BeginStep, then WorthAsking and Admit for each guess until either says no.
class GuessPlanner {
 public:
  // A guess delays all the `sequences` of the step, and helps only one.
  void BeginStep(int64_t sequences = 1);

  // Whether another guess is likely to repay what the drafter takes to make it.
  bool WorthAsking();

  // Adds a guess to the step if that raises the tokens expected for each second.
  bool Admit(int grade);

  // What happened. A guess counts if all before it were right, whether or not it was admitted: so a drafter that is not
  // paying is still watched, for nothing.
  void NoteAsking(double seconds);
  void NoteGuess(int grade, bool was_right);
  void NoteStep(int64_t guesses, double seconds);

 private:
  // The share of recent guesses that were right. It starts low, so that a drafter has to earn its first rows.
  struct HitRate {
    double hits = 0;
    double tries = 1;

    double value() const { return hits / tries; }
    void Add(bool was_right);
  };

  // In plain steps. A drafter starts with it, so that its first few guesses are all seen.
  static constexpr double kMostProbingCredit = 1.5;

  bool Pays(double chance, double seconds) const;

  std::array<HitRate, kGrades> by_grade_;
  HitRate overall_;
  double plain_seconds_ = 0;  // Of a step with no guess. 0 until there has been one.
  double row_share_ = 0;      // What each guess adds, as a share of that.
  double asking_seconds_ = 0;
  int64_t steps_unasked_ = 0;
  double probing_credit_ = kMostProbingCredit;
  bool was_right_ = false;  // The last guess.

  // The guess being asked for.
  bool is_probing_ = false;
  bool is_behind_ = false;

  // The step being planned.
  double sequences_ = 1;
  double reach_ = 1;  // The chance that all its guesses are right.
  double expected_tokens_ = 1;
  double expected_seconds_ = 0;
};

}  // namespace gemcut
