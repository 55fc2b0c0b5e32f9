// What the service has done, in Prometheus's text format.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>

#include "runtime/service/model_pool.h"

namespace gemcut::service {

// Safe to use from several threads.
class Metrics {
 public:
  // `route` is one of a fixed few, and never a client's text.
  void CountResponse(std::string_view route, int status);
  void CountFirstToken(double seconds);

  std::string Text(const ModelPool::Stats& models) const;

 private:
  static constexpr auto kBounds = std::to_array<double>({0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300});

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, int>, int64_t> responses_;
  std::array<int64_t, kBounds.size() + 1> first_tokens_ = {};  // Cumulative counts up to each bound, and the total.
  double first_token_seconds_ = 0;
};

}  // namespace gemcut::service
