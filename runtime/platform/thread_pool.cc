#include "runtime/platform/thread_pool.h"

#include <algorithm>

#include "runtime/platform/threads.h"

namespace gemcut {
namespace {

// A waiting thread spins, then offers its core to others, then sleeps.
constexpr int kSpins = 1000;
constexpr int kYields = 4000;

void Relax(int64_t waited) {
  if (waited >= kSpins) return std::this_thread::yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  __builtin_arm_yield();
#endif
}

}  // namespace

ThreadPool::ThreadPool(int size, int threads) : size_(size), ranges_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { Work(thread); });
  } catch (...) {
    Stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { Stop(); }

// A worker holds the lock from its last look at the epoch until it is asleep.
void ThreadPool::Wake() {
  {
    const std::lock_guard lock(mutex_);
  }
  advanced_.notify_all();
}

void ThreadPool::Stop() {
  stopping_ = true;
  ++epoch_;
  Wake();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t items, ItemOrder order, Task task) {
  if (items <= 1 || workers_.empty() || is_taken_.exchange(true, std::memory_order_acquire)) {
    for (int64_t item = 0; item < items; ++item) task(item, 0);
    return;
  }
  task_ = &task;
  unfinished_.store(items, std::memory_order_relaxed);
  ranges_.Assign(items, order);
  ++epoch_;
  if (sleepers_ > 0) Wake();
  Drain(0);
  for (int64_t waited = 0; unfinished_ > 0; ++waited) Relax(waited);
  is_taken_.store(false, std::memory_order_release);
}

// Runs items until none is unclaimed, and returns whether it ran any.
bool ThreadPool::Drain(int thread) {
  for (bool has_run = false;; has_run = true) {
    WorkRanges::Claim claim = ranges_.TakeOwn(thread);
    if (claim.empty()) claim = ranges_.Steal();
    if (claim.empty()) return has_run;
    // A copy, since the original shares a cache line with the caller's stack, which each of its claims writes.
    const Task task = *task_;
    // All threads share the count, so it changes once for a whole home range.
    int64_t done = 0;
    for (; !claim.empty(); claim = ranges_.TakeOwn(thread)) {
      for (int64_t item = claim.first; item < claim.end; ++item) task(item, thread);
      done += claim.size();
    }
    unfinished_ -= done;
  }
}

void ThreadPool::Work(int thread) {
  PlaceWorkerThread(thread);
  uint32_t drained = 0;
  for (int64_t waited = 0;; ++waited) {
    const uint32_t epoch = epoch_;
    if (stopping_) return;
    if (epoch != drained) {
      drained = epoch;
      // A thread that came too late for any item may be sharing a core, so it does not go back to spinning.
      waited = Drain(thread) ? 0 : std::min<int64_t>(waited, kSpins);
    } else if (waited < kSpins + kYields) {
      Relax(waited);
    } else {
      std::unique_lock lock(mutex_);
      ++sleepers_;
      advanced_.wait(lock, [&] { return epoch_ != drained; });
      --sleepers_;
    }
  }
}

}  // namespace gemcut
