#include "tools/bench/replay/replay.h"

#include <functional>
#include <numeric>
#include <queue>
#include <utility>
#include <vector>

namespace gemcut::bench {
namespace {

double Sum(std::span<const double> values) { return std::reduce(values.begin(), values.end()); }

}  // namespace

double Replay(std::span<const double> items, std::span<const double> speeds, const PoolCosts& costs, ItemOrder order) {
  if (items.size() <= 1 || speeds.size() == 1) return Sum(items) / speeds[0];  // The caller runs these by itself.
  const int threads = static_cast<int>(speeds.size());
  WorkRanges ranges(threads);
  ranges.Assign(std::ssize(items), order);

  // When each thread is next free, earliest first.
  using Event = std::pair<double, int>;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
  for (int thread = 0; thread < threads; ++thread) events.emplace(0, thread);
  double now = 0;
  while (!events.empty()) {
    const int thread = events.top().second;
    now = events.top().first;
    events.pop();
    WorkRanges::Claim claim = ranges.TakeOwn(thread);
    const double cost = claim.empty() ? costs.steal : costs.claim;
    if (claim.empty()) claim = ranges.Steal();
    if (claim.empty()) continue;
    events.emplace(now + cost + Sum(items.subspan(claim.first, claim.size())) / speeds[thread], thread);
  }
  return now + costs.barrier;
}

Utilization& Utilization::operator+=(const Utilization& other) {
  work += other.work;
  elapsed += other.elapsed;
  capacity += other.capacity;
  return *this;
}

Utilization UtilizationOf(std::span<const double> items, std::span<const double> speeds, const PoolCosts& costs,
                          ItemOrder order) {
  const double elapsed = Replay(items, speeds, costs, order);
  return {.work = Sum(items), .elapsed = elapsed, .capacity = elapsed * Sum(speeds)};
}

}  // namespace gemcut::bench
