#include "runtime/platform/work_ranges.h"

#include <algorithm>
#include <utility>

#include "runtime/platform/status.h"

namespace gemcut {

void WorkRanges::Assign(int64_t items, ItemOrder order) {
  GEMCUT_CHECK(std::in_range<uint32_t>(items));
  if (items == 0) return;
  if (order == ItemOrder::kHeaviestFirst) {
    return shared_.unclaimed.store({0, static_cast<uint32_t>(items)}, std::memory_order_release);
  }
  // A few items go to the first threads, of which thread 0 is never asleep.
  const int64_t homes = std::min<int64_t>(items, std::ssize(homes_));
  const int64_t each = items / homes, first_longer = homes - items % homes;
  Claim range;
  for (int64_t home = 0; home < homes; ++home) {
    range = {range.end, static_cast<uint32_t>(range.end + each + (home >= first_longer ? 1 : 0))};
    homes_[home].unclaimed.store(range, std::memory_order_release);
  }
}

// One item at a time, so that others can still take all the rest if this thread is slow or descheduled.
WorkRanges::Claim WorkRanges::TakeFirst(Range& from) {
  for (Claim range = from.unclaimed; !range.empty();) {
    if (from.unclaimed.compare_exchange_weak(range, {range.first + 1, range.end}))
      return {range.first, range.first + 1};
  }
  return {};
}

// A heavy item that starts late leaves every other thread idle. The fullest range has drained most slowly, so it has
// the heaviest items or the slowest thread.
WorkRanges::Claim WorkRanges::Steal() {
  if (const Claim next = TakeFirst(shared_); !next.empty()) return next;
  for (;;) {
    Range* victim = nullptr;
    Claim range;
    uint32_t total = 0;
    for (Range& home : homes_) {
      const Claim seen = home.unclaimed;
      total += seen.size();
      if (seen.size() <= range.size()) continue;
      victim = &home;
      range = seen;
    }
    if (victim == nullptr) return {};
    // Stolen items cannot be stolen again, so steals shrink as the job does: long ones stream well, and short ones even
    // out the finish.
    const uint32_t share = total / (2 * homes_.size());
    while (!range.empty()) {
      const uint32_t first = range.end - std::max(1U, std::min(share, range.size() / 2));
      if (victim->unclaimed.compare_exchange_weak(range, {range.first, first})) return {first, range.end};
    }
  }
}

}  // namespace gemcut
