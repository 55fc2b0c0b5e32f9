// The two matmuls of attention, for one head of a KV page and a few query heads, which share each load.
#pragma once

#include "backends/cpu/attention/cache_format.h"

namespace gemcut::cpu {

class PageProducts {
 public:
  // `group` query heads share each head of the cache.
  PageProducts(const Target& target, ir::CacheType type, int64_t group);

  const CacheFormat& format() const { return format_; }

  // The query heads that one call takes. This divides the group.
  int heads() const { return heads_; }

  // An f32 for each slot of the page, for each head.
  struct PerKey {
    Val start, head_stride;
  };

  // If `upcoming` is given, each matmul prefetches from there as many bytes as it reads.

  // Scores all 64 slots. Those that the row does not see may hold anything.
  void MultiplyKeys(Val page, Val queries, const PerKey& scores, Val upcoming = {}) const;

  // Sums the values from slot `begin` to `end` times their `probabilities`, and merges that into the heads at `output`.
  using Merge = llvm::function_ref<Val(int head, Val earlier, Val sum)>;
  void MultiplyValues(Val page, Val begin, Val end, const PerKey& probabilities, Val output, Merge merge,
                      Val upcoming = {}) const;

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
  int heads_;
  int vectors_ = 0;
};

}  // namespace gemcut::cpu
