#include "runtime/towers/turn_taking_pool.h"

#include <numeric>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {

// Once a turn is over, the threads pass over the items that are left, which keep their order for the next turn.
void TurnTakingPool::Run(int64_t items, ItemOrder order, Task task) {
  constexpr int64_t kDone = -1;
  std::vector<int64_t> left(items);
  std::iota(left.begin(), left.end(), 0);
  const absl::Cleanup end_turn = [&] {
    if (!keeps_turn_) turn_.reset();
  };
  while (!left.empty()) {
    if (keeps_turn_) interrupt_.Update(CheckInterrupt());
    if (!interrupt_.ok()) return;
    if (!turn_ || IsTurnOver()) turn_.emplace(shared_->turns());
    shared_->Run(std::ssize(left), order, [&](int64_t index, int thread) {
      if (index == 0 || !IsTurnOver()) task(std::exchange(left[index], kDone), thread);
    });
    std::erase(left, kDone);
  }
}

absl::Status TurnTakingPool::RunInTurns(absl::FunctionRef<absl::Status()> work) {
  keeps_turn_ = true;
  const absl::Cleanup end_turn = [&] {
    keeps_turn_ = false;
    interrupt_ = absl::OkStatus();
    turn_.reset();
  };
  const absl::Status status = work();
  return interrupt_.ok() ? status : interrupt_;
}

}  // namespace gemcut
