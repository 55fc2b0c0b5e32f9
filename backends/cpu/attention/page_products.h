// The two matmuls of attention, for one head of a KV page and a few query heads, which share each load.
#pragma once

#include "backends/cpu/attention/cache_format.h"

namespace gemcut::cpu {

class PageProducts {
 public:
  // For the heads of one row, of which `group` share each head of the cache.
  PageProducts(const Target& target, ir::CacheType type, int64_t group);
  // For `tile.rows` query heads, which may be those of several rows.
  PageProducts(const Target& target, ir::CacheType type, Tile tile);

  const CacheFormat& format() const { return format_; }

  // The query heads that one call takes.
  int heads() const { return heads_; }

  // An f32 for each slot of the page, for each head.
  struct PerKey {
    Val start, head_stride;
  };

  // If `upcoming` is given, each matmul prefetches from there as many bytes as it reads.

  // Scores at least the slots from `begin` to `end`. The other scores may be left as anything.
  void MultiplyKeys(Val page, Val begin, Val end, Val queries, const PerKey& scores, Val upcoming = {}) const;

  // Sums the values from slot `begin` to `end` times their `probabilities`, and merges that into the heads at `output`.
  using Merge = llvm::function_ref<Val(int head, Val earlier, Val sum)>;
  void MultiplyValues(Val page, Val begin, Val end, const PerKey& probabilities, Val output, Merge merge,
                      Val upcoming = {}) const;

  // Whether the values from slot `begin` to `end` are all finite.
  Val AreValuesFinite(Val page, Val begin, Val end) const;

 private:
  struct Columns {
    int vectors, lanes;
    llvm::function_ref<Val(Val i, int vector)> load;
    Val upcoming;
  };
  Vals Multiply(Val begin, Val end, const PerKey& factors, const Columns& columns) const;

  const Target& target_;
  CacheFormat format_;
  int64_t head_dim_;
  int heads_, vectors_;
};

}  // namespace gemcut::cpu
