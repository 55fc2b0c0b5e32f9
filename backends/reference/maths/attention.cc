#include "backends/reference/maths/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "backends/reference/maths/loops.h"
#include "runtime/artifact/step_constants.h"

namespace gemcut::reference {
namespace {

constexpr size_t kBlock = 32;

struct KeyRange {
  int64_t first, end;
  bool Contains(int64_t key) const { return first <= key && key < end; }
};

KeyRange SeenKeys(const Indices& positions, const Indices* until, int64_t row, int64_t window) {
  const int64_t position = positions[row];
  const int64_t end = int64_t{1} + (until != nullptr ? (*until)[row] : position);
  return {window == 0 ? 0 : std::max<int64_t>(0, position - window + 1), end};
}

KeyRange SeenKeys(const Cache& cache, RowIndices rows, int64_t row) {
  return SeenKeys(rows.positions, rows.until, row, cache.window);
}

// The largest magnitude gets the largest code. Ties go to even.
void RoundBlock(std::span<float> block, CacheElement element) {
  float largest = 0;
  for (const float x : block) largest = Larger(largest, std::abs(x));
  const float step = largest / (element == CacheElement::kInt8 ? 127.0f : 448.0f);
  for (float& x : block) {
    const float steps = step > 1e-36f && std::isfinite(step) ? x / step : 0;
    x = step * (element == CacheElement::kInt8 ? std::nearbyint(steps) : E4M3ToFloat(FloatToE4M3(steps)));
  }
}

// One row, rounded as the cache stores it. With `rotated`, full blocks are rounded in the Hadamard basis.
Tensor Stored(Tensor row, CacheElement element, bool rotated) {
  if (element == CacheElement::kF32) return row;
  if (element == CacheElement::kF16) return Map(row, [](float x) { return HalfToFloat(FloatToHalf(x)); });
  for (int64_t head = 0; head < row.heads; ++head) {
    for (int64_t first = 0; first < row.width; first += kBlock) {
      const std::span block(&row.at(0, head, first), std::min<size_t>(kBlock, row.width - first));
      const bool rotates = rotated && block.size() == kBlock;
      if (rotates) Hadamard(block);
      RoundBlock(block, element);
      if (!rotates) continue;
      Hadamard(block);
      for (float& x : block) x /= kBlock;
    }
  }
  return row;
}

}  // namespace

// The additions are in f32 and in this order, since a last bit can decide the rounding that follows.
void Hadamard(std::span<float> block) {
  for (size_t distance = 1; distance < block.size(); distance *= 2) {
    for (size_t i = 0; i < block.size(); ++i) {
      if ((i & distance) != 0) continue;
      std::tie(block[i], block[i + distance]) =
          std::pair(block[i] + block[i + distance], block[i] - block[i + distance]);
    }
  }
}

Cache CacheWrite(Cache cache, const Tensor& keys, const Tensor& values, RowIndices rows) {
  for (int32_t row = 0; row < keys.rows; ++row) {
    cache.entries.insert_or_assign(
        {rows.sequences[row], rows.positions[row]},
        Cache::Entry{Stored(TakeRows(keys, {row}), cache.element, cache.element == CacheElement::kInt8),
                     Stored(TakeRows(values, {row}), cache.element, false)});
  }
  return cache;
}

absl::Status CheckKeysAreCached(const Cache& cache, RowIndices rows) {
  for (int64_t row = 0; row < std::ssize(rows.positions); ++row) {
    const KeyRange seen = SeenKeys(cache, rows, row);
    for (int64_t key = seen.first; key < seen.end; ++key) {
      if (cache.entries.contains({rows.sequences[row], key})) continue;
      return Invalid("sequence ", rows.sequences[row], " has no key at position ", key,
                     "; step through its positions in order");
    }
  }
  return absl::OkStatus();
}

Tensor AttentionScores(const Tensor& queries, const Cache& cache, RowIndices rows) {
  const int64_t group = queries.heads / cache.heads;
  const Indices& last = rows.until != nullptr ? *rows.until : rows.positions;
  const int64_t keys = last.empty() ? 0 : std::ranges::max(last) + 1;
  return Generate(queries.rows, queries.heads, keys, [&](int64_t row, int64_t head, int64_t position) {
    if (!SeenKeys(cache, rows, row).Contains(position)) return 0.0;
    const Tensor& key = cache.entries.at({rows.sequences[row], position}).key;
    return Sum(0, key.width, [&](int64_t i) { return double{queries.at(row, head, i)} * key.at(0, head / group, i); });
  });
}

Tensor Mask(const Tensor& scores, const Indices& positions, const Indices* until, int64_t window) {
  return Generate(scores.rows, scores.heads, scores.width, [&](int64_t row, int64_t head, int64_t key) {
    const bool seen = SeenKeys(positions, until, row, window).Contains(key);
    return seen ? scores.at(row, head, key) : -std::numeric_limits<float>::infinity();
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

Tensor AttentionValues(const Tensor& shares, const Cache& cache, RowIndices rows) {
  const int64_t group = shares.heads / cache.heads;
  Tensor result(shares.rows, shares.heads, cache.head_size);
  for (int64_t row = 0; row < shares.rows; ++row) {
    const auto [first, end] = SeenKeys(cache, rows, row);
    std::vector<const Tensor*> seen;
    for (int64_t key = first; key < end; ++key) seen.push_back(&cache.entries.at({rows.sequences[row], key}).value);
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

static Tensor MaskedScores(const Tensor& queries, const Cache& cache, RowIndices rows, double scale, double cap) {
  const Tensor scores = Map(AttentionScores(queries, cache, rows), [&](double score) {
    return cap == 0 ? score * scale : cap * std::tanh(score * scale / cap);
  });
  return Mask(scores, rows.positions, rows.until, cache.window);
}

Tensor Attention(const Tensor& queries, const Cache& cache, RowIndices rows, double scale, double cap) {
  return AttentionValues(Softmax(MaskedScores(queries, cache, rows, scale, cap)), cache, rows);
}

Splits AttentionParts(const Tensor& queries, const Cache& cache, RowIndices rows, double scale, double cap,
                      int64_t splits) {
  const Tensor scores = MaskedScores(queries, cache, rows, scale, cap);
  const int64_t heads = queries.heads;
  Splits result = {{queries.rows, splits * heads, queries.width}, {queries.rows, splits * heads, 2}};
  for (int64_t split = 0; split < splits; ++split) {
    Tensor factors(scores.rows, heads, scores.width);
    for (int64_t row = 0; row < scores.rows; ++row) {
      std::vector<int64_t> keys;
      for (auto [key, end] = SeenKeys(cache, rows, row); key < end; ++key) {
        if (key / kPageTokens % splits == split) keys.push_back(key);
      }
      for (int64_t head = 0; head < heads; ++head) {
        float highest = -std::numeric_limits<float>::infinity();
        for (const int64_t key : keys) highest = Larger(highest, scores.at(row, head, key));
        double total = 0;
        for (const int64_t key : keys) {
          total += factors.at(row, head, key) = std::exp(double{scores.at(row, head, key)} - highest);
        }
        result.softmax_stats.at(row, split * heads + head, 0) = highest;
        result.softmax_stats.at(row, split * heads + head, 1) = total;
      }
    }
    const Tensor sums = AttentionValues(factors, cache, rows);
    for (int64_t row = 0; row < sums.rows; ++row) {
      std::ranges::copy(TakeRows(sums, {static_cast<int32_t>(row)}).values,
                        &result.accumulators.at(row, split * heads, 0));
    }
  }
  return result;
}

Tensor MergeParts(const Splits& splits, int64_t heads) {
  const int64_t count = splits.accumulators.heads / heads;
  return Generate(
      splits.accumulators.rows, heads, splits.accumulators.width, [&](int64_t row, int64_t head, int64_t i) {
        const auto at = [&](const Tensor& x, int64_t split, int64_t j) { return x.at(row, split * heads + head, j); };
        float highest = at(splits.softmax_stats, 0, 0);
        for (int64_t split = 1; split < count; ++split) highest = Larger(highest, at(splits.softmax_stats, split, 0));
        const auto merged = [&](const Tensor& x, int64_t j) {
          return Sum(0, count, [&](int64_t p) {
            return at(x, p, j) * std::exp(double{at(splits.softmax_stats, p, 0)} - highest);
          });
        };
        return merged(splits.accumulators, i) / merged(splits.softmax_stats, 1);
      });
}

}  // namespace gemcut::reference
