// What the cache and the attention ops compute, in the manner of maths.h.
#pragma once

#include <map>
#include <utility>

#include "backends/reference/maths/maths.h"

namespace gemcut::reference {

enum class CacheElement : uint8_t { kF32, kF16, kInt8, kFp8 };

// One layer's keys and values, unpaged. It forgets nothing, so the window limits only what a query sees.
struct Cache {
  struct Entry {
    Tensor key, value;  // One row each, of the values that the stored ones stand for.
  };

  int64_t heads, head_size, window;
  CacheElement element;
  std::map<std::pair<int32_t, int32_t>, Entry> entries;  // By sequence and position.
};

struct Places {
  const Indices& positions;
  const Indices& sequences;
  const Indices* until = nullptr;  // The last key that each row may see, if that is not its own.
};

// Twice over, it multiplies the block by its size.
void Hadamard(std::span<float> block);

Cache CacheWrite(Cache cache, const Tensor& keys, const Tensor& values, Places places);

// Whether the cache has every key that these rows see, which the ops that read it rely on.
absl::Status CheckKeysAreCached(const Cache& cache, Places places);

Tensor AttentionScores(const Tensor& queries, const Cache& cache, Places places);
Tensor Mask(const Tensor& scores, const Indices& positions, const Indices* until, int64_t window);
Tensor Softmax(const Tensor& scores);
Tensor AttentionValues(const Tensor& shares, const Cache& cache, Places places);

// `cap` is 0 for none.
Tensor Attention(const Tensor& queries, const Cache& cache, Places places, double scale, double cap);

struct Parts {
  Tensor sums, weights;
};
Parts AttentionParts(const Tensor& queries, const Cache& cache, Places places, double scale, double cap, int64_t parts);
Tensor MergeParts(const Parts& parts, int64_t heads);

}  // namespace gemcut::reference
