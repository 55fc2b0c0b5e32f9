#include "runtime/towers/turn_taking_pool.h"

#include <future>

#include "runtime/platform/interrupt.h"
#include "tests/support/testing.h"

namespace gemcut {
namespace {

TEST(TurnTakingPool, OthersGetTurnsWithinOneCallWhoseItemsEachRunOnce) {
  const auto shared = std::make_shared<ThreadPool>(2);
  TurnTakingPool pool(shared, 0.002);
  std::vector<std::atomic<int>> runs(300);
  std::atomic<int> done = 0, in_progress = 0;
  const auto work = [&] {
    pool.Run(std::ssize(runs), [&](int64_t item, int /*thread*/) {
      ++in_progress;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      ++runs[item];
      --in_progress;
      ++done;
    });
    return absl::OkStatus();
  };
  auto tower = std::async(std::launch::async, [&] { return pool.RunInTurns(work); });
  int turns_between = 0;
  for (int seen = 0; seen < std::ssize(runs); std::this_thread::yield()) {
    const std::lock_guard turn(shared->turns());
    shared->Run(4, [&](int64_t, int) { EXPECT_EQ(in_progress, 0); });
    turns_between += done != seen ? 1 : 0;
    seen = done;
  }
  EXPECT_OK(tower.get());
  EXPECT_GE(turns_between, 3);
  EXPECT_TRUE(std::ranges::all_of(runs, [](const std::atomic<int>& count) { return count == 1; }));
}

TEST(TurnTakingPool, AnInterruptEndsACallAndLeavesThePoolUsable) {
  TurnTakingPool pool(std::make_shared<ThreadPool>(1), 0);
  const Watch watch = {std::make_shared<std::atomic<bool>>()};
  const Watching watching(watch);
  int done = 0;
  const auto work = [&] {
    pool.Run(10, [&](int64_t, int) { *watch.cancelled = ++done == 3; });
    *watch.cancelled = false;
    return absl::OkStatus();
  };
  EXPECT_TRUE(absl::IsCancelled(pool.RunInTurns(work)));
  EXPECT_EQ(done, 3);
  EXPECT_OK(pool.RunInTurns(work));
  EXPECT_EQ(done, 13);
}

}  // namespace
}  // namespace gemcut
