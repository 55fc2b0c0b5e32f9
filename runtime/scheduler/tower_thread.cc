#include "runtime/scheduler/tower_thread.h"

#include "runtime/platform/interrupt.h"

namespace gemcut {

TowerThread::~TowerThread() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  submitted_.notify_one();
  if (thread_.joinable()) thread_.join();
}

absl::StatusOr<std::shared_ptr<const TowerThread::Encoding>> TowerThread::Submit(std::shared_ptr<const Medium> medium) {
  try {
    if (!thread_.joinable()) thread_ = std::thread([this] { Serve(); });
  } catch (const std::system_error& error) {
    return StatusOfException(error);
  }
  const auto work = std::make_shared<Work>();
  work->medium = std::move(medium);
  auto encoding = std::make_shared<const Encoding>(work);
  const std::lock_guard lock(mutex_);
  queue_.remove_if([](const std::shared_ptr<Work>& other) { return other->is_cancelled->load(); });
  queue_.push_back(work);
  submitted_.notify_one();
  return encoding;
}

void TowerThread::Await(absl::FunctionRef<bool()> is_over, std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  done_.wait_for(lock, patience, is_over);
}

absl::StatusOr<SoftTokens> TowerThread::Encode(const Work& work) {
  const Watch watch = {work.is_cancelled};
  const Watching watching(watch);
  try {
    RETURN_IF_ERROR(CheckInterrupt());
    return towers_->Encode(*work.medium);
  } catch (const std::bad_alloc&) {
    return out_of_memory_;
  } catch (const std::exception& exception) {
    return StatusOfException(exception);
  }
}

void TowerThread::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    submitted_.wait(lock, [&] { return is_stopping_ || !queue_.empty(); });
    if (is_stopping_) return;
    const std::shared_ptr<Work> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work->result = Encode(*work);
    lock.lock();
    work->is_done = true;
    done_.notify_one();
  }
}

}  // namespace gemcut
