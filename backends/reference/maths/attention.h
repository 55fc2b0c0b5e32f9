// The reference maths of the KV cache and of attention.
#pragma once

#include <map>
#include <utility>

#include "backends/reference/maths/maths.h"

namespace gemcut::reference {

enum class CacheElement : uint8_t { kF32, kF16, kInt8, kFp8 };

// One layer's keys and values, unpaged. Nothing is evicted, so the window limits only what a query sees.
struct Cache {
  struct Entry {
    Tensor key, value;  // One row each, already rounded to the cache's element type.
  };

  int64_t heads, head_size, window;
  CacheElement element;
  std::map<std::pair<int32_t, int32_t>, Entry> entries;  // By sequence and position.
};

struct RowIndices {
  const Indices& positions;
  const Indices& sequences;
  const Indices* until = nullptr;  // The last key that each row may see, if that is not its own.
};

// The unnormalized Walsh-Hadamard transform. Applied twice, it multiplies the block by its size.
void Hadamard(std::span<float> block);

Cache CacheWrite(Cache cache, const Tensor& keys, const Tensor& values, RowIndices rows);

// Whether the cache has every key that these rows see, which the ops that read it rely on.
absl::Status CheckKeysAreCached(const Cache& cache, RowIndices rows);

Tensor AttentionScores(const Tensor& queries, const Cache& cache, RowIndices rows);
Tensor Mask(const Tensor& scores, const Indices& positions, const Indices* until, int64_t window);
Tensor Softmax(const Tensor& scores);
Tensor AttentionValues(const Tensor& shares, const Cache& cache, RowIndices rows);

// `cap` is 0 for none.
Tensor Attention(const Tensor& queries, const Cache& cache, RowIndices rows, double scale, double cap);

struct Splits {
  Tensor accumulators, softmax_stats;
};
Splits AttentionParts(const Tensor& queries, const Cache& cache, RowIndices rows, double scale, double cap,
                      int64_t splits);
Tensor MergeParts(const Splits& splits, int64_t heads);

}  // namespace gemcut::reference
