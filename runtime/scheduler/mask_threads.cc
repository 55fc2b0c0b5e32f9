#include "runtime/scheduler/mask_threads.h"

namespace gemcut {
namespace {

constexpr size_t kMaskThreads = 2;

bool IsCostly(const MaskThreads::Work& work) { return work.mean_time() > std::chrono::milliseconds(5); }

}  // namespace

MaskThreads::~MaskThreads() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  submitted_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

absl::Status MaskThreads::Start() {
  try {
    while (threads_.size() < kMaskThreads) threads_.emplace_back([this] { Serve(); });
  } catch (const std::system_error& error) {
    if (threads_.empty()) return StatusOfException(error);
  }
  return absl::OkStatus();
}

void MaskThreads::Submit(const std::shared_ptr<Work>& work) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(work);
    work->is_ready = false;
  }
  submitted_.notify_one();
}

bool MaskThreads::Await(absl::FunctionRef<bool()> is_over, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return done_.wait_until(lock, deadline, is_over);
}

// Returns null if no work may start now.
std::shared_ptr<MaskThreads::Work> MaskThreads::TakeNext() {
  queue_.remove_if([](const std::weak_ptr<Work>& work) { return work.expired(); });
  std::shared_ptr<Work> next;
  auto place = queue_.end();
  for (auto at = queue_.begin(); at != queue_.end(); ++at) {
    std::shared_ptr<Work> work = at->lock();
    if (!work || (runs_costly_ && IsCostly(*work)) || (next && next->spent <= work->spent)) continue;
    next = std::move(work);
    place = at;
  }
  if (next) queue_.erase(place);
  return next;
}

void MaskThreads::Serve() {
  while (true) {
    std::shared_ptr<Work> work;
    std::unique_lock lock(mutex_);
    submitted_.wait(lock, [&] { return is_stopping_ || (work = TakeNext()) != nullptr; });
    if (!work) return;
    const bool is_costly = IsCostly(*work);
    runs_costly_ |= is_costly;
    lock.unlock();

    const Clock::time_point start = Clock::now();
    compute_(*work->mask);
    work->spent += Clock::now() - start;
    ++work->masks;

    lock.lock();
    if (is_costly) runs_costly_ = false;
    work->is_ready = true;
    const bool has_more = !queue_.empty();
    lock.unlock();
    done_.notify_one();
    if (is_costly && has_more) submitted_.notify_one();
  }
}

}  // namespace gemcut
