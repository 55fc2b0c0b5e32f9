#include "runtime/sampling/top_k.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace gemcut {
namespace {

bool AnyAbove(std::span<const float, kLogitBlock> logits, float least) {
  int above = 0;  // No early exit, so that the loop vectorises.
  for (const float logit : logits) above |= logit > least ? 1 : 0;
  return above != 0;
}

}  // namespace

// A loop of float maxima does not vectorise by itself. Four vectors hide the latency of each comparison.
float MaxLogit(std::span<const float> logits) {
  using Floats = float __attribute__((vector_size(16)));
  constexpr size_t kLanes = 4, kVectors = 4;
  const auto max = [](auto a, auto b) { return a > b ? a : b; };
  const Floats lowest = Floats{} - INFINITY;
  Floats maxima[kVectors] = {lowest, lowest, lowest, lowest};
  size_t id = 0;
  while (id + kVectors * kLanes <= logits.size()) {
    for (Floats& maximum : maxima) {
      Floats next;
      std::memcpy(&next, &logits[id], sizeof next);
      maximum = max(next, maximum);
      id += kLanes;
    }
  }
  const Floats lanes = max(max(maxima[0], maxima[1]), max(maxima[2], maxima[3]));
  float top = max(max(lanes[0], lanes[1]), max(lanes[2], lanes[3]));
  for (const float logit : logits.subspan(id)) top = max(logit, top);
  return top;
}

// One pass with a heap. Most blocks have no logit above the lowest in the heap.
std::vector<TokenCandidate> TopK(std::span<const float> logits, int64_t count) {
  const auto size = static_cast<int32_t>(logits.size());
  std::vector<TokenCandidate> heap(std::min<int64_t>(count, size));
  if (heap.empty()) return heap;
  int32_t id = 0;
  for (; id < std::ssize(heap); ++id) heap[id] = {id, logits[id]};
  std::ranges::make_heap(heap, kLikelier);
  for (float least = heap.front().score; id < size; ++id) {
    while (id % kLogitBlock == 0 && id + kLogitBlock < size &&
           !AnyAbove(logits.subspan(id).first<kLogitBlock>(), least)) {
      id += kLogitBlock;
    }
    if (logits[id] <= least) continue;
    std::ranges::pop_heap(heap, kLikelier);
    heap.back() = {id, logits[id]};
    std::ranges::push_heap(heap, kLikelier);
    least = heap.front().score;
  }
  std::ranges::sort_heap(heap, kLikelier);
  return heap;
}

}  // namespace gemcut
