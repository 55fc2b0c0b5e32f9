// Carries the replies of one request from the scheduler's thread to the one that answers it.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>

#include "runtime/platform/stopwatch.h"
#include "runtime/scheduler/job.h"

namespace gemcut::service {

struct ChoiceUpdate {
  Delta delta = {};
  std::optional<Outcome> end = {};
};

// The memory for replies that are generated and not yet sent. One request may hold a quarter of it. Any request may
// hold a thousandth even when it is full, so that a few slow readers cannot fail all the others.
struct UnsentBudget {
  int64_t bytes;
  std::atomic<int64_t> held = 0;
};

// Safe to use from several threads.
class Mailbox {
 public:
  // Unless the request `streams`, only a choice's end wakes the reader. `budget` must outlive the mailbox.
  Mailbox(std::function<bool()> is_client_gone, bool streams, std::chrono::milliseconds poll_interval,
          UnsentBudget& budget)
      : is_client_gone_(std::move(is_client_gone)), streams_(streams), poll_interval_(poll_interval), budget_(budget) {}
  ~Mailbox() { budget_.held -= untaken_bytes_ + taken_bytes_; }

  // Past the budget, or with no memory left, the request fails.
  void Put(int choice, Delta delta) noexcept;
  void End(int choice, absl::StatusOr<Outcome> end) noexcept;
  void NotePrefill(PrefillProgress progress);

  // Gives what has come, by choice, or nothing after the poll interval. It throws an ApiError once the request has
  // failed, and reports the prefill's progress to this thread's watch. For a stream, it assumes that the last result
  // was sent.
  std::map<int, ChoiceUpdate> Take();

  // How long it was until the first delta or end came, and from then until the last.
  std::pair<double, double> seconds() const;

  // Whether the jobs should be cancelled: the client has gone, or the request has failed.
  bool is_gone() const;

  // From now on the client counts as gone, and `is_client_gone` is not called.
  void Close();

 private:
  enum class Shortage { kNone, kOwnShare, kMemory };

  bool IsClientGone() const { return !is_client_gone_ || is_client_gone_(); }
  void Drop(Shortage shortage);
  void NoteArrival();

  mutable std::mutex mutex_;
  std::condition_variable ready_;
  std::function<bool()> is_client_gone_;
  bool streams_, is_ready_ = false;
  std::chrono::milliseconds poll_interval_;
  UnsentBudget& budget_;
  int64_t untaken_bytes_ = 0, taken_bytes_ = 0;
  Shortage shortage_ = Shortage::kNone;
  absl::Status failure_;
  std::map<int, ChoiceUpdate> updates_;
  PrefillProgress prefill_ = {};
  Stopwatch stopwatch_;
  double first_arrival_ = 0, last_arrival_ = 0;
};

}  // namespace gemcut::service
