// Limits the time that goes to a drafter which is not known to pay.
#pragma once

#include <algorithm>

namespace gemcut {

// A token bucket, whose unit is the time of a plain step. It starts with enough credit for a trial of a few drafts.
// A cost that cannot wait for credit is a debt, and income repays that first.
class ProbingBudget {
 public:
  // The share of the time that probing may take.
  static constexpr double kShare = 0.01;

  // `catch_up` is what the drafter must spend on the tokens that it missed, before its next draft.
  void Earn(double income, double catch_up) {
    const double repaid = std::min(income, debt_);
    debt_ -= repaid;
    credit_ = std::min(credit_ + income - repaid, std::max(credit_, catch_up + kMostSavings));
  }

  // Catching up is worth it only with as much again to spend on drafts, up to a whole trial.
  bool Affords(double catch_up) const { return credit_ > catch_up + std::min(catch_up, kTrial); }

  void Spend(double cost) { credit_ -= cost; }
  void Borrow(double cost) { debt_ += cost; }

  // Lends the credit to catch up and for another trial, once until the next RenewTrial.
  void LendTrial(double catch_up) {
    if (!may_lend_trial_ || Affords(catch_up)) return;
    may_lend_trial_ = false;
    const double loan = catch_up + std::min(catch_up, kTrial) + kTrial - credit_;
    credit_ += loan;
    debt_ += loan;
  }

  // Does nothing while there is a debt, so that loans cannot pile up.
  void RenewTrial() { may_lend_trial_ = may_lend_trial_ || debt_ == 0; }

 private:
  static constexpr double kTrial = 0.75;
  static constexpr double kMostSavings = 8;

  double credit_ = kTrial;
  double debt_ = 0;
  bool may_lend_trial_ = true;
};

}  // namespace gemcut
