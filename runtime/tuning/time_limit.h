// A limit on work whose pieces cannot be interrupted, and take times that are not known beforehand.
#pragma once

#include <algorithm>
#include <utility>

namespace gemcut {

class TimeLimit {
 public:
  explicit TimeLimit(double seconds) : limit_(seconds), longest_piece_(std::min(1.0, seconds / 20)) {}

  // Asked before each piece: whether one that took twice as long as any so far would still end in time.
  bool AllowsMore(double now) {
    longest_piece_ = std::max(longest_piece_, now - std::exchange(last_, now));
    return now + 2 * longest_piece_ <= limit_;
  }

 private:
  double limit_, longest_piece_;
  double last_ = 0;
};

}  // namespace gemcut
