// Counts the work that has been accepted and is not yet done, and refuses more past a limit.
#pragma once

#include <mutex>
#include <set>

#include "runtime/platform/options.h"
#include "runtime/service/exchange.h"

namespace gemcut::service {

// Safe to use from several threads. It must outlive its places.
class QueueLimit {
 public:
  using Place = std::shared_ptr<void>;  // Held until the work is done.

  explicit QueueLimit(int64_t most) : most_(most) {}

  // Throws a 429 if the queue is full. One free place is enough for any `count`, and a tenant that has no work always
  // gets in.
  Place Enter(const std::string& tenant = {}, int64_t count = 1) {
    std::unique_lock lock(mutex_);
    if (taken_ >= most_ && tenants_.contains(tenant)) {
      throw ApiError{429,
                     Cat("the server has ", most_, " replies to write already; try again soon",
                         IsCommandLine() ? Cat(", or serve with a longer ", OptionName(Option::kQueue)) : ""),
                     "", "queue_full"};
    }
    const auto entry = tenants_.insert(tenant);
    taken_ += count;
    lock.unlock();
    return Place(nullptr, [this, entry, count](void*) {
      const std::lock_guard leaving(mutex_);
      tenants_.erase(entry);
      taken_ -= count;
    });
  }

 private:
  int64_t most_;
  std::mutex mutex_;
  int64_t taken_ = 0;
  std::multiset<std::string> tenants_;  // One for each place.
};

}  // namespace gemcut::service
