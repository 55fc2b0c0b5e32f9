// Computes the masks of constrained decoding away from the steps, so that a costly schema slows only its own reply.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"
#include "runtime/sampling/token_mask.h"

namespace gemcut {

// The reply that has cost least goes first, and costly ones take turns on one thread, which leaves the other to the
// rest. It has one caller.
class MaskThreads {
 public:
  using Clock = std::chrono::steady_clock;

  // One reply's. Only the threads touch it until it is ready.
  struct Work {
    std::shared_ptr<TokenMask> mask;
    std::atomic<bool> is_ready = true;
    Clock::duration spent = {};
    int64_t masks = 0;

    Clock::duration usual() const { return spent / std::max<int64_t>(1, masks); }
  };

  using Compute = std::function<void(TokenMask&)>;

  explicit MaskThreads(Compute compute) : compute_(std::move(compute)) {}
  // Waits for the masks in progress.
  ~MaskThreads();

  // Starts the threads, unless they run already.
  absl::Status Start();

  // `work` must be ready. If its owner lets go of it before its turn, it is not done.
  void Submit(const std::shared_ptr<Work>& work);

  // Asks again whenever some work becomes ready. False if the answer is still no at the deadline.
  bool Await(absl::FunctionRef<bool()> is_over, Clock::time_point deadline);

 private:
  void Serve();
  std::shared_ptr<Work> TakeNext();

  Compute compute_;
  std::mutex mutex_;
  std::condition_variable submitted_, done_;
  std::list<std::weak_ptr<Work>> queue_;
  bool runs_costly_ = false, is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace gemcut
