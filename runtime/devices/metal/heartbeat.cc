#include "runtime/devices/metal/heartbeat.h"

#include <utility>

namespace gemcut::metal {

Heartbeat::Heartbeat(std::chrono::milliseconds period, int beats, std::function<void()> beat,
                     std::function<void()> rest)
    : period_(period), beats_(beats), beat_(std::move(beat)), rest_(std::move(rest)), thread_([this] { Run(); }) {}

Heartbeat::~Heartbeat() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Heartbeat::NoteUse() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(beats_left_, beats_) == 0) changed_.notify_one();
}

void Heartbeat::Run() {
  std::unique_lock lock(mutex_);
  const auto call = [&](const std::function<void()>& function) {
    lock.unlock();
    function();
    lock.lock();
  };
  while (true) {
    changed_.wait(lock, [&] { return is_stopping_ || beats_left_ != 0; });
    if (is_stopping_) return;
    while (!is_stopping_ && beats_left_ != 0) {
      --beats_left_;
      call(beat_);
      changed_.wait_for(lock, period_, [&] { return is_stopping_; });
    }
    call(rest_);
  }
}

}  // namespace gemcut::metal
