// Counts the work that has been accepted and is not yet done, and refuses more past a limit.
#pragma once

#include <atomic>

#include "runtime/service/exchange.h"

namespace gemcut::service {

// Safe to use from several threads. It must outlive its places.
class QueueLimit {
 public:
  using Place = std::shared_ptr<void>;  // Held until the work is done.

  explicit QueueLimit(int64_t most) : most_(most) {}

  // One free place is enough for any `count`.
  Place Enter(int64_t count = 1) {
    const int64_t before = taken_.fetch_add(count);
    Place place(nullptr, [this, count](void*) { taken_ -= count; });
    if (before < most_) return place;
    throw ApiError{
        429, Cat("the server has ", most_, " replies to write already; try again soon, or serve with a longer --queue"),
        "", "queue_full"};
  }

 private:
  int64_t most_;
  std::atomic<int64_t> taken_ = 0;
};

}  // namespace gemcut::service
