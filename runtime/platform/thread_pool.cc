#include "runtime/platform/thread_pool.h"

#include <algorithm>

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

ThreadPool::ThreadPool(int threads) : size_(threads) {
  try {
    for (int thread = 1; thread < threads; ++thread) workers_.emplace_back([this, thread] { Work(thread); });
  } catch (...) {
    Stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { Stop(); }

void ThreadPool::Stop() {
  stopping_ = true;
  ++alarm_;
  alarm_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::Run(int64_t items, Task task) {
  if (items <= 1 || workers_.empty()) {
    for (int64_t item = 0; item < items; ++item) task(item, 0);
    return;
  }
  task_ = &task;
  items_ = items;
  unfinished_ = items;
  unclaimed_ = items;
  if (sleepers_ > 0) {
    ++alarm_;
    alarm_.notify_all();
  }
  Drain(0);
  for (int64_t waited = 0; unfinished_ > 0; ++waited) Relax(waited);
}

// Claims shrink as the job does: long runs of neighbouring items stream well, and short ones even out the finish.
void ThreadPool::Drain(int thread) {
  for (int64_t left = unclaimed_; left > 0;) {
    const int64_t count = std::max<int64_t>(1, left / (2 * size_));
    if (!unclaimed_.compare_exchange_weak(left, left - count)) continue;
    const int64_t first = items_ - left;
    for (int64_t item = first; item < first + count; ++item) (*task_)(item, thread);
    unfinished_ -= count;
    left = unclaimed_;
  }
}

void ThreadPool::Work(int thread) {
  for (int64_t waited = 0; !stopping_; ++waited) {
    if (unclaimed_ > 0) {
      Drain(thread);
      waited = 0;
    } else if (waited < kSpins + kYields) {
      Relax(waited);
    } else {
      const uint32_t alarm = alarm_;
      ++sleepers_;
      if (unclaimed_ == 0 && !stopping_) alarm_.wait(alarm);
      --sleepers_;
      waited = 0;
    }
  }
}

}  // namespace gemcut
