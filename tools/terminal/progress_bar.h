// Shows on stderr how far long work has come.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>

namespace gemcut {

// Work that ends quickly shows nothing. A terminal gets one line, redrawn in place and erased at the end; a log gets a
// new line now and then. Thread-safe.
class ProgressBar {
 public:
  enum class Unit { kItems, kBytes };

  struct State {
    uint64_t done = 0;
    uint64_t total = 0;  // 0 if unknown.
    Unit unit = Unit::kItems;
    double rate = 0;  // Units a second. 0 if unknown.
  };

  explicit ProgressBar(std::string_view label, Unit unit = Unit::kItems);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Clear(); }

  // Cheap enough to call for each item.
  void Update(uint64_t done, uint64_t total);

  // Erases the bar until the next Update, so that something else can be printed.
  void Clear();

  // The text of a bar, in fewer than `width` columns.
  static std::string Render(std::string_view label, const State& state, int width);

 private:
  using Clock = std::chrono::steady_clock;

  const std::string label_;
  const Unit unit_;
  const bool in_place_;
  const Clock::time_point start_ = Clock::now();
  std::mutex mutex_;
  Clock::time_point next_draw_;
  bool updated_ = false;
  bool visible_ = false;
  uint64_t done_before_ = 0;  // Work that was resumed does not count towards the rate.
};

}  // namespace gemcut
