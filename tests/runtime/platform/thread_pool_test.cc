#include "runtime/platform/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>

namespace gemcut {
namespace {

ItemOrder OrderOfJob(int job) { return job % 5 == 0 ? ItemOrder::kHeaviestFirst : ItemOrder::kHomeRanges; }

// On Windows, std::latch of libstdc++ 12 can miss the last arrival.
void AwaitZero(const std::atomic<int>& count) {
  while (count > 0) std::this_thread::yield();
}

TEST(ThreadPool, RunsEachItemOnce) {
  const int more_than_cores = static_cast<int>(std::thread::hardware_concurrency()) + 7;
  for (const int threads : {1, 2, 3, 5, 16, more_than_cores}) {
    ThreadPool pool(threads);
    std::vector<std::atomic<int>> busy(threads);
    for (int job = 0; job < 300; ++job) {
      const int items = job % 3 == 0 ? 11 * job : job % 8;
      std::vector<std::atomic<int>> runs(items);
      pool.Run(items, OrderOfJob(job), [&](int64_t item, int thread) {
        EXPECT_EQ(busy.at(thread)++, 0) << "two threads have one number, so they would share scratch memory";
        ++runs.at(item);
        --busy.at(thread);
      });
      ASSERT_EQ(std::ranges::count(runs, 1, [](const auto& count) { return count.load(); }), items) << threads;
    }
  }
}

TEST(ThreadPool, IdleThreadsAllJoinTheNextJob) {
  ThreadPool pool(4);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));  // Lets them fall asleep.
  std::atomic<int> not_started = 4;
  std::vector<int> runs(4);
  pool.Run(4, [&](int64_t /*item*/, int thread) {
    --not_started;
    AwaitZero(not_started);
    ++runs[thread];
  });
  EXPECT_EQ(runs, std::vector<int>(4, 1));
}

TEST(ThreadPool, OthersFinishTheHomeRangeOfAThreadThatIsHeldUp) {
  constexpr int kItems = 64;
  ThreadPool pool(4);
  for (const int held_up : {0, 16, 48}) {  // Each is the first of a home range.
    std::atomic<int> others_left = kItems - 1;
    std::atomic<bool> is_held = false;
    pool.Run(kItems, [&](int64_t item, int /*thread*/) {
      if (item == held_up) {
        is_held = true;
        AwaitZero(others_left);
      } else {
        --others_left;
      }
    });
    EXPECT_TRUE(is_held);
  }
}

// Plain memory, so that ThreadSanitizer checks the ordering. Jobs this short end while some threads still look for
// work.
TEST(ThreadPool, AJobSeesWhatTheLastOneWrote) {
  for (const int threads : {2, 7}) {
    ThreadPool pool(threads);
    std::vector<int> values(20), next(20);
    for (int job = 0; job < 5000; ++job) {
      const int items = 2 + job % 19;
      std::fill(next.begin() + items, next.end(), job + 1);
      pool.Run(items, OrderOfJob(job), [&](int64_t item, int /*thread*/) { next[item] = values[(item + 7) % 20] + 1; });
      values.swap(next);
      ASSERT_EQ(std::ranges::count(values, job + 1), 20);
    }
  }
}

}  // namespace
}  // namespace gemcut
