// A counting semaphore. That of libstdc++ 12 can miss a release, and leave a thread asleep.
#pragma once

#include <condition_variable>
#include <mutex>

namespace gemcut::service {

class Semaphore {
 public:
  explicit Semaphore(int count) : count_(count) {}

  void Acquire() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return count_ > 0; });
    --count_;
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    ++count_;
    released_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  int count_;
};

}  // namespace gemcut::service
