#include "runtime/scheduler/scheduler_thread.h"

namespace gemcut {

SchedulerThread::SchedulerThread(std::unique_ptr<BatchModel> model, SchedulerOptions options)
    : model_(std::move(model)),
      scheduler_(*model_, std::move(options)),
      stats_(scheduler_.stats()),
      thread_([this] { Work(); }) {}

SchedulerThread::~SchedulerThread() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void SchedulerThread::Add(std::vector<Job> jobs) {
  std::list<Task> tasks;
  for (Job& job : jobs) tasks.push_back({std::move(job)});
  const std::lock_guard lock(mutex_);
  inbox_.splice(inbox_.end(), tasks);
  wake_.notify_one();
}

absl::Status SchedulerThread::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

SchedulerStats SchedulerThread::stats() const {
  const std::lock_guard lock(mutex_);
  SchedulerStats stats = stats_;
  stats.waiting += std::ssize(inbox_);
  return stats;
}

void SchedulerThread::Work() {
  absl::Status status;
  for (bool is_last = false; !is_last;) {
    {
      std::unique_lock lock(mutex_);
      failure_ = status;
      stats_ = scheduler_.stats();
      wake_.wait(lock, [&] { return is_stopping_ || !inbox_.empty() || !scheduler_.is_idle(); });
      scheduler_.Add(std::exchange(inbox_, {}));
      stats_ = scheduler_.stats();
      is_last = is_stopping_;
    }
    if (is_last) status.Update(stopped_);
    try {
      if (status.ok()) status = scheduler_.Step();
    } catch (const std::exception& exception) {
      status = StatusOfException(exception);
    }
    if (!status.ok()) scheduler_.Abandon(status);
  }
}

}  // namespace gemcut
