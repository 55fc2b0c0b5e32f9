// Which page holds which positions, for all the layers of one kind (those with the same window).
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/platform/arithmetic.h"

namespace gemcut {

class KvPages {
 public:
  // `window` is 0 for global layers.
  KvPages(int64_t window, int64_t page_tokens, int64_t sequences, int64_t pages_per_sequence);

  // For one sequence that is trimmed after each step of at most `chunk` rows. A sliding layer keeps a window at the
  // mark and one at the end, each with slack and partly filled pages.
  static int64_t MostInUse(int64_t window, int64_t page_tokens, int64_t context_size, int64_t chunk) {
    const int64_t whole = CeilDiv(context_size, page_tokens);
    return window == 0 ? whole : std::min(whole, 2 * (CeilDiv(window, page_tokens) + 2) + CeilDiv(chunk, page_tokens));
  }

  // What kernels read: page ids as [sequence][position / page_tokens].
  std::span<const int32_t> table() const { return table_; }

  // Gives `position` a page if it has none.
  void Cover(int64_t sequence, int64_t position);

  // Whether all the earlier keys that a token at `position` sees are still here.
  bool CanResumeAt(int64_t sequence, int64_t position) const;

  // Gives back every page but those needed to resume at `length`, up to `slack` tokens before it, or at `mark`.
  void Trim(int64_t sequence, int64_t length, int64_t mark, int64_t slack = 0);

  // The most pages that were ever in use at once. Ids stay below it, so it measures the memory touched.
  int64_t high_water() const { return high_water_; }

 private:
  static constexpr int32_t kNoPage = -1;

  struct Range {
    int64_t first, end;
    bool Contains(int64_t index) const { return first <= index && index < end; }
  };
  Range NeededAt(int64_t position) const;

  int64_t window_;
  int64_t page_tokens_;
  int64_t pages_per_sequence_;
  std::vector<int32_t> table_;
  std::vector<int32_t> free_;
  int32_t high_water_ = 0;
};

}  // namespace gemcut
