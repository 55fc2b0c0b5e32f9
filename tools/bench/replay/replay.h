// Replays the measured times of work items through the thread pool's policy, on simulated cores.
#pragma once

#include <span>

#include "runtime/platform/work_ranges.h"

namespace gemcut::bench {

// What the pool itself takes, in the same unit as the items' times, and the same on any core.
struct PoolCosts {
  double claim = 0;    // To take an item from the home range.
  double steal = 0;    // To take from any other.
  double barrier = 0;  // To start the threads and to learn that they are done.
};

// The time from the start of ThreadPool::Run to its return. Thread `t` takes `items[i] / speeds[t]` for item `i`,
// whatever the other threads do.
double Replay(std::span<const double> items, std::span<const double> speeds, const PoolCosts& costs,
              ItemOrder order = ItemOrder::kHomeRanges);

// The threads' use over some dispatches.
struct Utilization {
  double work = 0;      // The items' time, on one core of speed 1.
  double elapsed = 0;   // Their time on the simulated cores.
  double capacity = 0;  // The work that those cores could have done meanwhile.

  double efficiency() const { return work / capacity; }
  double lost() const { return capacity - work; }
  Utilization& operator+=(const Utilization& other);
};

Utilization UtilizationOf(std::span<const double> items, std::span<const double> speeds, const PoolCosts& costs,
                          ItemOrder order = ItemOrder::kHomeRanges);

}  // namespace gemcut::bench
