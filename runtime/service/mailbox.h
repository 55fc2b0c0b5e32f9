// Carries the replies of one request from the scheduler's thread to the one that answers it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/scheduler/job.h"

namespace gemcut::service {

struct News {
  Delta delta = {};
  std::optional<Outcome> end = {};
};

// The memory for replies that are written and not yet sent. One request may hold a quarter of it. Each is sure of a
// thousandth, so that a few cannot fail all the rest.
struct UnsentBudget {
  int64_t bytes;
  std::atomic<int64_t> held = 0;
};

// Safe to use from several threads.
class Mailbox {
 public:
  // Unless it `streams`, only an end wakes the reader. `budget` must outlive it.
  Mailbox(std::function<bool()> is_client_gone, bool streams, std::chrono::milliseconds patience, UnsentBudget& budget)
      : is_client_gone_(std::move(is_client_gone)), streams_(streams), patience_(patience), budget_(budget) {}
  ~Mailbox() { budget_.held -= untaken_bytes_ + taken_bytes_; }

  // Past the budget, or with no memory left, the request fails.
  void Put(int choice, Delta delta) noexcept;
  void End(int choice, absl::StatusOr<Outcome> end) noexcept;
  void NotePrompt(int64_t done, int64_t total);

  // By choice. Empty if nothing came in time. It throws an ApiError once the request has failed, and reports the
  // prompt's progress to this thread's watch. For a stream, what the last call gave is taken to have been sent.
  std::map<int, News> Take();

  // Whether nobody wants more: the client has gone, or the request has failed.
  bool is_gone() const;

  // From now on the client is gone, and is not asked.
  void Close();

 private:
  enum class Shortage { kNone, kOwnShare, kMemory };

  bool IsClientGone() const { return !is_client_gone_ || is_client_gone_(); }
  void Drop(Shortage shortage);

  mutable std::mutex mutex_;
  std::condition_variable ready_;
  std::function<bool()> is_client_gone_;
  bool streams_, is_ready_ = false;
  std::chrono::milliseconds patience_;
  UnsentBudget& budget_;
  int64_t untaken_bytes_ = 0, taken_bytes_ = 0;
  Shortage shortage_ = Shortage::kNone;
  absl::Status failure_;
  std::map<int, News> news_;
  std::pair<int64_t, int64_t> prompt_;
};

}  // namespace gemcut::service
