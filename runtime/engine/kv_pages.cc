#include "runtime/engine/kv_pages.h"

#include <algorithm>
#include <utility>

namespace gemcut {

KvPages::KvPages(int64_t window, int64_t page_tokens, int64_t sequences, int64_t pages_per_sequence)
    : window_(window),
      page_tokens_(page_tokens),
      pages_per_sequence_(pages_per_sequence),
      table_(sequences * pages_per_sequence, kNoPage) {}

void KvPages::Cover(int64_t sequence, int64_t position) {
  int32_t& page = table_[sequence * pages_per_sequence_ + position / page_tokens_];
  if (page != kNoPage) return;
  if (free_.empty()) free_.push_back(high_water_++);
  page = free_.back();
  free_.pop_back();
}

// One key more than the window asks for, so that the last token can be run again for its logits.
KvPages::Range KvPages::NeededAt(int64_t position) const {
  const int64_t oldest = window_ == 0 ? 0 : std::max<int64_t>(0, position - window_);
  return {oldest / page_tokens_, CeilDiv(position, page_tokens_)};
}

bool KvPages::CanResumeAt(int64_t sequence, int64_t position) const {
  const int64_t oldest = window_ == 0 ? 0 : std::max<int64_t>(0, position - window_ + 1);
  const auto row = table_.begin() + sequence * pages_per_sequence_;
  const auto end = row + CeilDiv(position, page_tokens_);
  return std::find(row + oldest / page_tokens_, end, kNoPage) == end;
}

void KvPages::Trim(int64_t sequence, int64_t length, int64_t mark, int64_t slack) {
  const Range present = {NeededAt(std::max<int64_t>(0, length - slack)).first, NeededAt(length).end};
  const Range marked = NeededAt(mark);
  for (int64_t index = 0; index < pages_per_sequence_; ++index) {
    int32_t& page = table_[sequence * pages_per_sequence_ + index];
    if (page == kNoPage || present.Contains(index) || marked.Contains(index)) continue;
    free_.push_back(std::exchange(page, kNoPage));
  }
}

}  // namespace gemcut
