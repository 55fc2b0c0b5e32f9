// The two products of flash attention on matrices of f32, for a whole page of keys at a time.
//
// Keys and values pass through shared memory in slices of 32 elements, which leaves room for the queries of any head
// up to 512. Every thread must reach both functions.
#pragma once

#include "backends/gpu/cache_format.h"

namespace gemcut::gpu {

class AttentionMatrices {
 public:
  // The words of shared memory that it takes.
  static int64_t SharedWords(int64_t queries) { return (kPageTokens + queries) * kRunInputs; }

  // `weights` is f32 [queries][keys], for a whole number of matrices of queries.
  AttentionMatrices(Frame& frame, const CacheFormat& format, Memory weights, int64_t queries);

  // Leaves each query's dot product with each key in `weights`, for all to read.
  void Score(Val head, const Memory& staged_queries) const;

  // Adds the weighted values to this thread's sums: one quad, for each of its queries. The workgroup's threads have
  // the `quads` from `first_quad` between them.
  Vals AddValues(Val head, Val first_quad, int64_t quads, Val quad, const Vals& queries, const Vals& sums) const;

 private:
  void Stage(Val first_quad, llvm::function_ref<Vals(Val slot, Val quad)> read) const;

  Frame& frame_;
  const CacheFormat& format_;
  int size_;  // Of a matrix.
  int64_t row_tiles_;
  Memory weights_, slice_, products_;
  Val subgroup_;
};

}  // namespace gemcut::gpu
