// A pool of KV pages and its page tables, shared by all the layers that have the same window.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "runtime/platform/arithmetic.h"

namespace gemcut {

// A page is free, or in use by one sequence or several, or idle: used by none, but held by a prefix cache.
class KvPages {
 public:
  static constexpr int32_t kNoPage = -1;

  // `window` is 0 for global layers. `capacity` is 0 for as many pages as all the sequences could use.
  KvPages(int64_t window, int64_t page_tokens, int64_t sequences, int64_t pages_per_sequence, int64_t capacity = 0);

  // The most pages of one sequence that is trimmed after each step of at most `chunk` rows. A sliding layer keeps a
  // window at the resume point and one at the end, each with slack and partly filled pages.
  static int64_t MostInUse(int64_t window, int64_t page_tokens, int64_t context_size, int64_t chunk) {
    const int64_t whole = CeilDiv(context_size, page_tokens);
    return window == 0 ? whole : std::min(whole, 2 * (CeilDiv(window, page_tokens) + 2) + CeilDiv(chunk, page_tokens));
  }

  int64_t window() const { return window_; }
  int64_t page_tokens() const { return page_tokens_; }

  // What kernels read: page ids as [sequence][position / page_tokens].
  std::span<const int32_t> table() const { return table_; }
  std::span<const int32_t> pages_of(int64_t sequence) const {
    return table().subspan(sequence * pages_per_sequence_, pages_per_sequence_);
  }

  // Gives `position` a page if it has none. One must be free.
  void Allocate(int64_t sequence, int64_t position);

  // The index of the page with the oldest key that a token at `position` sees.
  int64_t FirstSeenAt(int64_t position) const;

  // Whether all the earlier keys that a token at `position` sees are still here.
  bool CanResumeAt(int64_t sequence, int64_t position) const;

  // Frees every page but those needed to resume at `length`, up to `slack` tokens before it, or at `resume_point`.
  void Trim(int64_t sequence, int64_t length, int64_t resume_point, int64_t slack = 0);

  // Sets an entry of a sequence's page table to a page that is cached or in use, or to kNoPage.
  void Place(int64_t sequence, int64_t index, int32_t page);
  void SetCached(int32_t page, bool is_cached);
  bool is_used(int32_t page) const { return holders_[page].users > 0; }

  int64_t capacity() const { return capacity_; }
  int64_t used_pages() const { return used_; }
  int64_t free_pages() const { return capacity_ - high_water() + std::ssize(free_); }
  int64_t idle_pages() const { return capacity_ - used_ - free_pages(); }

  // The most pages that were ever taken at once. Ids stay below it, so it measures the memory touched.
  int64_t high_water() const { return std::ssize(holders_); }

 private:
  struct Holders {
    int32_t users = 0;
    bool is_cached = false;
  };
  struct Range {
    int64_t first, end;
    bool Contains(int64_t index) const { return first <= index && index < end; }
  };
  Range NeededAt(int64_t position) const;

  int64_t window_;
  int64_t page_tokens_;
  int64_t pages_per_sequence_;
  int64_t capacity_;
  std::vector<int32_t> table_;
  std::vector<Holders> holders_;  // By page.
  std::vector<int32_t> free_;
  int64_t used_ = 0;
};

}  // namespace gemcut
