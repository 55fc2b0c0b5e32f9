#include "runtime/scheduler/page_keeper.h"

namespace gemcut {
namespace {

int64_t MissingPages(const KvPages& pool, const Growth& growth) {
  const auto pages = pool.pages_of(growth.sequence).first(CeilDiv(growth.end, pool.page_tokens()));
  return std::ranges::count(pages.subspan(growth.length / pool.page_tokens()), KvPages::kNoPage);
}

int64_t Available(const KvPages& pool) { return pool.capacity() - pool.used_pages(); }

}  // namespace

// A sliding layer holds at most a window and a chunk at once.
int64_t PageKeeper::MostToCome(const KvPages& pool, const Growth& growth) const {
  const int64_t missing = MissingPages(pool, growth);
  if (pool.window() == 0) return missing;
  const int64_t most = CeilDiv(pool.window() + model_.traits().chunk, pool.page_tokens()) + 1;
  const int64_t held = std::ranges::count_if(pool.pages_of(growth.sequence), [](int32_t page) { return page >= 0; });
  return std::clamp<int64_t>(most - held, 0, missing);
}

absl::StatusOr<std::optional<PrefixCache::Match>> PageKeeper::Admit(int32_t sequence, std::string_view scope,
                                                                    std::span<const int32_t> reusable, int64_t end,
                                                                    std::span<const Growth> others) {
  const PrefixCache::Match match = cache_.Lend(sequence, scope, reusable);
  const bool must_copy = match.resumed % pools_.front().page_tokens() != 0;
  for (const KvPages& pool : pools_) {
    int64_t wanted = MostToCome(pool, {sequence, match.resumed, end}) + (must_copy ? 1 : 0);
    for (const Growth& other : others) wanted += MostToCome(pool, other);
    if (wanted <= Available(pool)) continue;
    Trim(sequence, 0);
    return std::nullopt;
  }
  if (absl::Status status = must_copy ? Unshare(sequence, match.resumed) : absl::OkStatus(); !status.ok()) {
    Trim(sequence, 0);
    return status;
  }
  return match;
}

// The cache keeps the shared page, so it is still whole once the sequence has let go of it.
absl::Status PageKeeper::Unshare(int32_t sequence, int64_t position) {
  for (size_t number = 0; number < pools_.size(); ++number) {
    KvPages& pool = pools_[number];
    const int64_t index = position / pool.page_tokens();
    const int32_t shared = pool.pages_of(sequence)[index];
    cache_.MakeRoom(number, 1);
    pool.Place(sequence, index, KvPages::kNoPage);
    pool.Allocate(sequence, position);
    RETURN_IF_ERROR(model_.CopyPage(pool, shared, pool.pages_of(sequence)[index]));
  }
  return absl::OkStatus();
}

bool PageKeeper::Cover(std::span<const Growth> step) {
  std::vector<int64_t> missing(pools_.size());
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    for (const Growth& growth : step) missing[pool] += MissingPages(pools_[pool], growth);
    if (missing[pool] > Available(pools_[pool])) return false;
  }
  for (size_t pool = 0; pool < pools_.size(); ++pool) {
    cache_.MakeRoom(pool, missing[pool]);
    for (const auto& [sequence, length, end] : step) {
      for (int64_t position = length; position < end; ++position) pools_[pool].Allocate(sequence, position);
    }
  }
  return true;
}

void PageKeeper::Trim(int32_t sequence, int64_t length) {
  for (KvPages& pool : pools_) pool.Trim(sequence, length, 0);
}

void PageKeeper::Reset() {
  cache_.Discard();
  for (KvPages& pool : pools_) {
    pool = KvPages(pool.window(), pool.page_tokens(), model_.traits().sequences, std::ssize(pool.pages_of(0)),
                   pool.capacity());
  }
}

}  // namespace gemcut
