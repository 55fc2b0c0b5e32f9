// Carries the replies of one request from the scheduler's thread to the one that answers it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/scheduler/job.h"

namespace gemcut::service {

struct News {
  Delta delta = {};
  std::optional<absl::StatusOr<Outcome>> end = {};
};

// Safe to use from several threads.
class Mailbox {
 public:
  // Unless it `streams`, only an end wakes the reader.
  Mailbox(std::function<bool()> is_client_gone, bool streams)
      : is_client_gone_(std::move(is_client_gone)), streams_(streams) {}

  void Put(int choice, News news) {
    const std::lock_guard lock(mutex_);
    is_ready_ |= streams_ || news.end;
    news_[choice].delta.Append(std::move(news.delta));
    news_[choice].end = std::move(news.end);
    if (is_ready_) ready_.notify_one();
  }

  // By choice. Empty if nothing came in time.
  std::map<int, News> Take(std::chrono::seconds patience) {
    std::unique_lock lock(mutex_);
    ready_.wait_for(lock, patience, [&] { return is_ready_; });
    is_ready_ = false;
    return std::exchange(news_, {});
  }

  bool is_gone() const {
    const std::lock_guard lock(mutex_);
    return !is_client_gone_ || is_client_gone_();
  }

  // From now on the client is gone, and is not asked.
  void Close() {
    const std::lock_guard lock(mutex_);
    is_client_gone_ = nullptr;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable ready_;
  std::function<bool()> is_client_gone_;
  bool streams_, is_ready_ = false;
  std::map<int, News> news_;
};

}  // namespace gemcut::service
