// A fair lock: threads get it in the order in which they asked, so one that locks again at once waits for the others.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace gemcut {

class TicketLock {
 public:
  void lock() {
    std::unique_lock lock(mutex_);
    const uint64_t ticket = issued_++;
    called_.wait(lock, [&] { return serving_ == ticket; });
  }

  void unlock() {
    const std::lock_guard lock(mutex_);
    ++serving_;
    called_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable called_;
  uint64_t issued_ = 0, serving_ = 0;
};

}  // namespace gemcut
