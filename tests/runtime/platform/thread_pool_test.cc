#include "runtime/platform/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <latch>

namespace gemcut {
namespace {

ItemOrder OrderOfJob(int job) { return job % 5 == 0 ? ItemOrder::kHeaviestFirst : ItemOrder::kHomeRanges; }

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
  std::latch all_started(4);
  std::vector<int> runs(4);
  pool.Run(4, [&](int64_t /*item*/, int thread) {
    all_started.arrive_and_wait();
    ++runs[thread];
  });
  EXPECT_EQ(runs, std::vector<int>(4, 1));
}

TEST(ThreadPool, OthersFinishTheHomeRangeOfAThreadThatIsHeldUp) {
  constexpr int kItems = 64;
  ThreadPool pool(4);
  for (const int held_up : {0, 16, 48}) {  // Each is the first of a home range.
    std::latch others_done(kItems - 1);
    std::atomic<bool> is_held = false;
    pool.Run(kItems, [&](int64_t item, int /*thread*/) {
      if (item != held_up) return others_done.count_down();
      is_held = true;
      others_done.wait();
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
