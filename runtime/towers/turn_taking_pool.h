// Lets long work share a thread pool with steps that must not wait for it.
#pragma once

#include <memory>
#include <optional>

#include "runtime/platform/status.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

// It has no threads, and runs items on those of `shared` while it holds that pool's turns(). It lets go after
// `turn_seconds` and the items then in progress, even in the middle of a call.
class TurnTakingPool : public ThreadPool {
 public:
  TurnTakingPool(std::shared_ptr<ThreadPool> shared, double turn_seconds)
      : ThreadPool(shared->size(), 1), shared_(std::move(shared)), turn_seconds_(turn_seconds) {}

  using ThreadPool::Run;
  void Run(int64_t items, ItemOrder order, Task task) override;

  // Within `work`, a turn lasts from one call of Run to the next, so that short calls do not each wait for one. It must
  // do nothing long but through Run. After an interrupt, Run does no more items, and this returns Cancelled.
  absl::Status RunInTurns(absl::FunctionRef<absl::Status()> work);

 private:
  struct Turn {
    std::lock_guard<TicketLock> lock;
    Stopwatch stopwatch;

    explicit Turn(TicketLock& turns) : lock(turns) {}
  };

  bool IsTurnOver() const { return turn_->stopwatch.seconds() >= turn_seconds_; }

  std::shared_ptr<ThreadPool> shared_;
  double turn_seconds_;
  std::optional<Turn> turn_;
  bool keeps_turn_ = false;
  absl::Status interrupt_;
};

}  // namespace gemcut
