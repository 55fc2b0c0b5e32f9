// The two products of attention, for a few query heads and one head of a KV page, which they read once between them.
#pragma once

#include "backends/cpu/attention/cache_format.h"

namespace gemcut::cpu {

class PageProducts {
 public:
  // `group` query heads share each head of the cache.
  PageProducts(const Target& target, ir::CacheType type, int64_t group);

  const CacheFormat& format() const { return format_; }

  // How many heads a product takes. It divides the group.
  int heads() const { return heads_; }

  // An f32 for each slot of the page, for each head.
  struct PerKey {
    Val start, head_stride;
  };

  // Each product asks memory, as it goes, for as many bytes from `upcoming` as it reads, if that is given.

  // Scores all 64 slots. Those that the row does not see may hold anything.
  void MultiplyKeys(Val page, Val queries, const PerKey& scores, Val upcoming = {}) const;

  // Weighs the values from slot `begin` to `end` by `shares`, and merges the sums into the heads at `output`.
  using Merge = llvm::function_ref<Val(int head, Val earlier, Val sum)>;
  void MultiplyValues(Val page, Val begin, Val end, const PerKey& shares, Val output, Merge merge,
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
  int heads_ = 4;
  int vectors_ = 0;
};

}  // namespace gemcut::cpu
