#include "backends/reference/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/reference/loops.h"

namespace gemcut::reference {
namespace {

int64_t FirstSeenKey(int64_t position, int64_t window) {
  return window == 0 ? 0 : std::max<int64_t>(0, position - window + 1);
}

bool Sees(int64_t position, int64_t key, int64_t window) {
  return FirstSeenKey(position, window) <= key && key <= position;
}

}  // namespace

Cache CacheWrite(Cache cache, const Tensor& keys, const Tensor& values, Places places) {
  const auto stored = [&](const Tensor& all, int32_t row) {
    const Tensor one = TakeRows(all, {row});
    return cache.rounds_to_f16 ? Map(one, [](float x) { return HalfToFloat(FloatToHalf(x)); }) : one;
  };
  for (int32_t row = 0; row < keys.rows; ++row) {
    cache.entries.insert_or_assign({places.sequences[row], places.positions[row]},
                                   Cache::Entry{stored(keys, row), stored(values, row)});
  }
  return cache;
}

absl::Status CheckKeysAreCached(const Cache& cache, Places places) {
  for (size_t row = 0; row < places.positions.size(); ++row) {
    for (int64_t key = FirstSeenKey(places.positions[row], cache.window); key <= places.positions[row]; ++key) {
      if (cache.entries.contains({places.sequences[row], key})) continue;
      return Invalid("sequence ", places.sequences[row], " has no key at position ", key,
                     "; step through its positions in order");
    }
  }
  return absl::OkStatus();
}

Tensor AttentionScores(const Tensor& queries, const Cache& cache, Places places) {
  const int64_t group = queries.heads / cache.heads;
  const int64_t keys = places.positions.empty() ? 0 : std::ranges::max(places.positions) + 1;
  return Generate(queries.rows, queries.heads, keys, [&](int64_t row, int64_t head, int64_t position) {
    if (!Sees(places.positions[row], position, cache.window)) return 0.0;
    const Tensor& key = cache.entries.at({places.sequences[row], position}).key;
    return Sum(0, key.width, [&](int64_t i) { return double{queries.at(row, head, i)} * key.at(0, head / group, i); });
  });
}

Tensor Mask(const Tensor& scores, const Indices& positions, int64_t window) {
  return Generate(scores.rows, scores.heads, scores.width, [&](int64_t row, int64_t head, int64_t key) {
    return Sees(positions[row], key, window) ? scores.at(row, head, key) : -std::numeric_limits<float>::infinity();
  });
}

Tensor Softmax(const Tensor& scores) {
  Tensor shares = scores;
  for (auto first = shares.values.begin(); first != shares.values.end(); first += shares.width) {
    const std::span keys(first, shares.width);
    const double largest = std::ranges::max(keys);
    const double total = Sum(0, shares.width, [&](int64_t key) { return std::exp(keys[key] - largest); });
    for (float& score : keys) score = std::exp(score - largest) / total;
  }
  return shares;
}

Tensor AttentionValues(const Tensor& shares, const Cache& cache, Places places) {
  const int64_t group = shares.heads / cache.heads;
  Tensor result(shares.rows, shares.heads, cache.head_size);
  for (int64_t row = 0; row < shares.rows; ++row) {
    const int64_t first = FirstSeenKey(places.positions[row], cache.window);
    const int64_t end = places.positions[row] + 1;
    std::vector<const Tensor*> seen;
    for (int64_t key = first; key < end; ++key) seen.push_back(&cache.entries.at({places.sequences[row], key}).value);
    for (int64_t head = 0; head < shares.heads; ++head) {
      for (int64_t i = 0; i < cache.head_size; ++i) {
        result.at(row, head, i) = Sum(first, end, [&](int64_t key) {
          return double{shares.at(row, head, key)} * seen[key - first]->at(0, head / group, i);
        });
      }
    }
  }
  return result;
}

Tensor Attention(const Tensor& queries, const Cache& cache, Places places, double scale, double cap) {
  const Tensor scores = Map(AttentionScores(queries, cache, places), [&](double score) {
    return cap == 0 ? score * scale : cap * std::tanh(score * scale / cap);
  });
  return AttentionValues(Softmax(Mask(scores, places.positions, cache.window)), cache, places);
}

}  // namespace gemcut::reference
