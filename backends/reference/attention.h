// What the cache and the attention ops compute, in the manner of maths.h.
#pragma once

#include <map>
#include <utility>

#include "backends/reference/maths.h"

namespace gemcut::reference {

// One layer's keys and values, unpaged. It forgets nothing, so the window limits only what a query sees.
struct Cache {
  struct Entry {
    Tensor key, value;  // One row each.
  };

  int64_t heads, head_size, window;
  bool rounds_to_f16;
  std::map<std::pair<int32_t, int32_t>, Entry> entries;  // By sequence and position.
};

struct Places {
  const Indices& positions;
  const Indices& sequences;
};

Cache CacheWrite(Cache cache, const Tensor& keys, const Tensor& values, Places places);

// Whether the cache has every key that these rows see, which the three ops that read it rely on.
absl::Status CheckKeysAreCached(const Cache& cache, Places places);

Tensor AttentionScores(const Tensor& queries, const Cache& cache, Places places);
Tensor Mask(const Tensor& scores, const Indices& positions, int64_t window);
Tensor Softmax(const Tensor& scores);
Tensor AttentionValues(const Tensor& shares, const Cache& cache, Places places);

// `cap` is 0 for none.
Tensor Attention(const Tensor& queries, const Cache& cache, Places places, double scale, double cap);

}  // namespace gemcut::reference
