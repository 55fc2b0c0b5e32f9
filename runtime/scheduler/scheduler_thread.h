// A scheduler on a thread of its own, which sleeps while there is no work.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "runtime/scheduler/scheduler.h"

namespace gemcut {

// Safe to use from several threads.
class SchedulerThread {
 public:
  SchedulerThread(std::unique_ptr<BatchModel> model, SchedulerOptions options);
  // Cancels the jobs that are left, after the step in progress.
  ~SchedulerThread();

  // After a failure, the jobs end with it at once.
  void Add(std::vector<Job> jobs);

  // OK, or the error that stops any more steps from running.
  absl::Status failure() const;
  // As of the last step. It does not wait for the step in progress.
  SchedulerStats stats() const;

 private:
  void Work();

  std::unique_ptr<BatchModel> model_;
  Scheduler scheduler_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::list<Task> inbox_;
  bool is_stopping_ = false;
  absl::Status failure_, stopped_ = absl::CancelledError("the engine has stopped");
  SchedulerStats stats_;

  std::thread thread_;
};

}  // namespace gemcut
