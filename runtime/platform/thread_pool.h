// Threads that share out numbered work items, cheaply enough to do so a few hundred times a token.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "runtime/platform/ticket_lock.h"
#include "runtime/platform/work_ranges.h"

namespace gemcut {

class ThreadPool {
 public:
  using Task = absl::FunctionRef<void(int64_t item, int thread)>;

  // `threads` counts the caller's, which is number 0.
  explicit ThreadPool(int threads) : ThreadPool(threads, threads) {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  virtual ~ThreadPool();

  int size() const { return size_; }

  // Runs `task` for each item below `items`, and returns when all are done. A call that finds the threads at work for
  // another runs on its own thread alone.
  void Run(int64_t items, Task task) { Run(items, ItemOrder::kHomeRanges, task); }
  virtual void Run(int64_t items, ItemOrder order, Task task);

  // Threads that share the pool hold this around their steps, so that each step has all of it.
  TicketLock& turns() { return turns_; }

 protected:
  // For a pool that measures work items. It reports `size`, by which callers cut their work, but has only `threads`.
  ThreadPool(int size, int threads);

 private:
  void Work(int thread);
  void Wake();
  void Stop();
  bool Drain(int thread);

  const int size_;
  TicketLock turns_;
  std::atomic<bool> is_taken_ = false;
  WorkRanges ranges_;
  // A job ends when its items are done, not when every thread has looked at it, so a descheduled thread that holds
  // no item delays nobody. Whoever holds an item may read `task_`.
  alignas(kFalseSharingBytes) std::atomic<int64_t> unfinished_ = 0;
  alignas(kFalseSharingBytes) std::atomic<uint32_t> epoch_ = 0;  // Advances for each job, and to stop.
  const Task* task_ = nullptr;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  // Workers sleep on these. Waiting on `epoch_` itself can miss a change, where libstdc++ 12 has no futex.
  std::mutex mutex_;
  std::condition_variable advanced_;
  std::vector<std::thread> workers_;
};

}  // namespace gemcut
