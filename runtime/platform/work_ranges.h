// The thread pool's work-stealing policy: which thread takes which work items next. gemcut-bench-threads replays
// measured times through this same class.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace gemcut {

// Apple's cores have cache lines of this size, and Intel's fetch theirs in pairs.
inline constexpr int kFalseSharingBytes = 128;

enum class ItemOrder {
  // Each thread has a home range of consecutive items. It takes them in order, because a kernel prefetches for the next
  // item, and then steals from the back of the fullest range.
  kHomeRanges,
  // All threads take from the front of one range, so that the light items are left to even out the finish. This suits
  // long items, since every claim contends.
  kHeaviestFirst,
};

class WorkRanges {
 public:
  // The items from `first` up to `end`, to be run in that order. Less aligned, a swap would call libatomic.
  struct alignas(uint64_t) Claim {
    uint32_t first = 0, end = 0;

    uint32_t size() const { return end - first; }
    bool empty() const { return first == end; }
  };

  explicit WorkRanges(int threads) : homes_(threads) {}

  // Divides the items among the ranges, which must be empty. Other threads may be claiming meanwhile, and one that
  // gets an item sees all that was written before this call.
  void Assign(int64_t items, ItemOrder order = ItemOrder::kHomeRanges);

  // Empty once the thread's home range is.
  Claim TakeOwn(int thread) { return TakeFirst(homes_[thread]); }

  // Takes from any other range, and is empty once they all are.
  Claim Steal();

 private:
  // A range is one word, so a compare-and-swap that succeeds has claimed items of the current job, however long ago
  // its thread read that word.
  struct alignas(kFalseSharingBytes) Range {
    std::atomic<Claim> unclaimed;
  };

  static Claim TakeFirst(Range& from);

  Range shared_;
  std::vector<Range> homes_;
};

}  // namespace gemcut
