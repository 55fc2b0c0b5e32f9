#include "tools/quantize/maths/allocation.h"

#include <queue>

#include "tools/quantize/maths/feedback.h"

namespace gemcut::quantize {

std::vector<const Encoding*> Allocate(std::span<const Demand> demands, int64_t bytes) {
  const auto ladder = Ladder();
  std::vector<size_t> rungs(demands.size());
  const auto added_bytes = [&](size_t i) {
    return ladder[rungs[i] + 1]->RowBytes(demands[i].weights) - ladder[rungs[i]]->RowBytes(demands[i].weights);
  };
  std::priority_queue<std::pair<double, size_t>> steps;
  const auto offer = [&](size_t i) {
    if (rungs[i] + 1 == ladder.size()) return;
    const double gain = RelativeError(*ladder[rungs[i]]) - RelativeError(*ladder[rungs[i] + 1]);
    steps.emplace(demands[i].sensitivity * gain / static_cast<double>(added_bytes(i)), i);
  };
  for (size_t i = 0; i < demands.size(); ++i) {
    bytes -= ladder.front()->RowBytes(demands[i].weights);
    offer(i);
  }
  while (!steps.empty()) {
    const size_t i = steps.top().second;
    steps.pop();
    if (added_bytes(i) > bytes) continue;
    bytes -= added_bytes(i);
    ++rungs[i];
    offer(i);
  }
  std::vector<const Encoding*> encodings;
  encodings.reserve(rungs.size());
  for (const size_t rung : rungs) encodings.push_back(ladder[rung]);
  return encodings;
}

}  // namespace gemcut::quantize
