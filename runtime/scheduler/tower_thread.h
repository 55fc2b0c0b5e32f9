// Runs towers on a thread of their own, so that the scheduler's steps go on meanwhile.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>

#include "runtime/towers/towers.h"

namespace gemcut {

// Media are encoded one at a time, in the order of their submission.
class TowerThread {
  struct Work {
    std::shared_ptr<const Medium> medium;
    std::shared_ptr<std::atomic<bool>> is_cancelled = std::make_shared<std::atomic<bool>>();
    std::atomic<bool> is_done = false;
    absl::StatusOr<SoftTokens> result;
  };

 public:
  // The soft tokens of one medium. Destroying it stops the work on them.
  class Encoding {
   public:
    explicit Encoding(std::shared_ptr<Work> work) : work_(std::move(work)) {}
    Encoding(const Encoding&) = delete;
    Encoding& operator=(const Encoding&) = delete;
    ~Encoding() { *work_->is_cancelled = true; }

    const Medium& medium() const { return *work_->medium; }
    bool is_done() const { return work_->is_done; }
    // Only once it is done.
    const absl::StatusOr<SoftTokens>& result() const { return work_->result; }

   private:
    std::shared_ptr<Work> work_;
  };

  // `towers` must outlive this. It may be null if nothing is submitted.
  explicit TowerThread(Towers* towers) : towers_(towers) {}
  // Waits for the medium in progress, whose Encoding should be gone by now.
  ~TowerThread();

  // The first call starts the thread.
  absl::StatusOr<std::shared_ptr<const Encoding>> Submit(std::shared_ptr<const Medium> medium);

  // Waits until `is_over`, which it asks again whenever a medium is done, or at most for `patience`.
  void Await(absl::FunctionRef<bool()> is_over, std::chrono::milliseconds patience);

 private:
  void Serve();
  absl::StatusOr<SoftTokens> Encode(const Work& work);

  Towers* towers_;
  std::mutex mutex_;
  std::condition_variable submitted_, done_;
  std::list<std::shared_ptr<Work>> queue_;
  bool is_stopping_ = false;
  absl::Status out_of_memory_ = StatusOfException(std::bad_alloc());  // Making it needs memory.
  std::thread thread_;
};

}  // namespace gemcut
