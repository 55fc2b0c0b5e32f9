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

// The reply whose masks have taken the least time goes first. Costly masks use only one of the two threads, so the
// other is always free for cheap ones. Only one thread may call it.
class MaskThreads {
 public:
  using Clock = std::chrono::steady_clock;

  // The mask of one reply. Until it is ready, only the mask threads may touch it.
  struct Work {
    std::shared_ptr<TokenMask> mask;
    std::atomic<bool> is_ready = true;
    Clock::duration spent = {};
    int64_t masks = 0;

    Clock::duration mean_time() const { return spent / std::max<int64_t>(1, masks); }
  };

  using Compute = std::function<void(TokenMask&)>;

  explicit MaskThreads(Compute compute) : compute_(std::move(compute)) {}
  // Waits for the masks in progress.
  ~MaskThreads();

  // Starts the threads, unless they run already.
  absl::Status Start();

  // `work` must be ready. It is skipped if its owner releases it before its turn.
  void Submit(const std::shared_ptr<Work>& work);

  // Waits until `is_over`, which it tests whenever some work becomes ready. Returns false at the deadline.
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
