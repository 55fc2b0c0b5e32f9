// Carries the replies of one request from the scheduler's thread to the one that answers it.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/platform/watch.h"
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
  Mailbox(std::function<bool()> is_client_gone, bool streams, std::chrono::milliseconds patience)
      : is_client_gone_(std::move(is_client_gone)), streams_(streams), patience_(patience) {}

  void Put(int choice, News news) {
    const std::lock_guard lock(mutex_);
    is_ready_ |= streams_ || news.end;
    news_[choice].delta.Append(std::move(news.delta));
    news_[choice].end = std::move(news.end);
    if (is_ready_) ready_.notify_one();
  }

  void NotePrompt(int64_t done, int64_t total) {
    const std::lock_guard lock(mutex_);
    prompt_ = {done, total};
  }

  // By choice. Empty if nothing came in time. It reports the prompt's progress to this thread's watch.
  std::map<int, News> Take() {
    std::unique_lock lock(mutex_);
    ready_.wait_for(lock, patience_, [&] { return is_ready_; });
    is_ready_ = false;
    std::map<int, News> news = std::exchange(news_, {});
    const auto [done, total] = std::exchange(prompt_, {});
    lock.unlock();
    if (total != 0) ReportProgress("prompt", done, total);
    return news;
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
  std::chrono::milliseconds patience_;
  std::map<int, News> news_;
  std::pair<int64_t, int64_t> prompt_;
};

}  // namespace gemcut::service
