// Orders documents by a reranker's scores.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

namespace gemcut {

// The indices of the `count` highest scores, best first, and the earlier first among equals.
inline std::vector<size_t> Ranking(std::span<const float> scores, size_t count) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) { return std::pair(-scores[index], index); });
  order.resize(std::min(count, order.size()));
  return order;
}

}  // namespace gemcut
