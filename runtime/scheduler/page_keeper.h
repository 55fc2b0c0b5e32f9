// Gives sequences their pages from every pool at once, through the prefix cache.
#pragma once

#include "runtime/kv/prefix_cache.h"
#include "runtime/scheduler/batch_model.h"

namespace gemcut {

// That a sequence which has read `length` tokens wants to reach `end`.
struct Growth {
  int32_t sequence;
  int64_t length, end;
};

class PageKeeper {
 public:
  explicit PageKeeper(BatchModel& model) : model_(model), pools_(model.pools()), cache_(pools_) {}

  // Starts an empty sequence from what is cached of `reusable`, if every pool has room both for it to reach `end` and
  // for the `others` to grow. If not, it takes nothing.
  absl::StatusOr<std::optional<PrefixCache::Match>> Admit(int32_t sequence, std::string_view scope,
                                                          std::span<const int32_t> reusable, int64_t end,
                                                          std::span<const Growth> others);

  // Gives the rows of one step their pages, in every pool or in none.
  bool Cover(std::span<const Growth> step);

  void Remember(int32_t sequence, std::string_view scope, std::span<const int32_t> tokens,
                std::span<const int64_t> anchors) {
    cache_.Remember(sequence, scope, tokens, anchors);
  }

  // Gives back what a sequence does not need to go on from `length`.
  void Trim(int32_t sequence, int64_t length);

  // Frees every page, whatever state an exception has left the pools in.
  void Reset();

 private:
  int64_t MostToCome(const KvPages& pool, const Growth& growth) const;
  absl::Status Unshare(int32_t sequence, int64_t position);

  BatchModel& model_;
  std::span<KvPages> pools_;
  PrefixCache cache_;
};

}  // namespace gemcut
