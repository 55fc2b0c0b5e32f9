#include "runtime/kv/kv_pages.h"

#include <algorithm>
#include <utility>

#include "runtime/platform/status.h"

namespace gemcut {

KvPages::KvPages(int64_t window, int64_t page_tokens, int64_t sequences, int64_t pages_per_sequence, int64_t capacity)
    : window_(window),
      page_tokens_(page_tokens),
      pages_per_sequence_(pages_per_sequence),
      capacity_(capacity == 0 ? sequences * pages_per_sequence : capacity),
      table_(sequences * pages_per_sequence, kNoPage) {}

void KvPages::Allocate(int64_t sequence, int64_t position) {
  const int64_t index = position / page_tokens_;
  if (pages_of(sequence)[index] != kNoPage) return;
  GEMCUT_CHECK(free_pages() > 0);
  if (free_.empty()) {
    free_.push_back(static_cast<int32_t>(holders_.size()));
    holders_.emplace_back();
  }
  const int32_t page = free_.back();
  free_.pop_back();
  Place(sequence, index, page);
}

void KvPages::Place(int64_t sequence, int64_t index, int32_t page) {
  if (page != kNoPage && holders_[page].users++ == 0) ++used_;
  const int32_t old = std::exchange(table_[sequence * pages_per_sequence_ + index], page);
  if (old == kNoPage || --holders_[old].users > 0) return;
  --used_;
  if (!holders_[old].is_cached) free_.push_back(old);
}

void KvPages::SetCached(int32_t page, bool is_cached) {
  GEMCUT_CHECK(holders_[page].is_cached != is_cached);
  holders_[page].is_cached = is_cached;
  if (!is_cached && !is_used(page)) free_.push_back(page);
}

int64_t KvPages::FirstSeenAt(int64_t position) const {
  return window_ == 0 ? 0 : std::max<int64_t>(0, position - window_ + 1) / page_tokens_;
}

// The range has one key more than the window needs, so that the last token can be run again for its logits.
KvPages::Range KvPages::NeededAt(int64_t position) const {
  return {FirstSeenAt(position - 1), CeilDiv(position, page_tokens_)};
}

bool KvPages::CanResumeAt(int64_t sequence, int64_t position) const {
  const auto earlier = pages_of(sequence).first(CeilDiv(position, page_tokens_));
  return std::ranges::count(earlier.subspan(FirstSeenAt(position)), kNoPage) == 0;
}

void KvPages::Trim(int64_t sequence, int64_t length, int64_t resume_point, int64_t slack) {
  const Range present = {NeededAt(std::max<int64_t>(0, length - slack)).first, NeededAt(length).end};
  const Range held = NeededAt(resume_point);
  for (int64_t index = 0; index < pages_per_sequence_; ++index) {
    if (!present.Contains(index) && !held.Contains(index)) Place(sequence, index, kNoPage);
  }
}

}  // namespace gemcut
