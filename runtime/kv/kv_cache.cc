#include "runtime/kv/kv_cache.h"

#include <algorithm>

#include "runtime/kv/kv_budget.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {

absl::StatusOr<KvCache> KvCache::Create(const schema::Target& target, const StepOptions& options) {
  KvCache cache;
  cache.pages_per_sequence_ = CeilDiv(options.context_size, target.page_tokens());
  for (const schema::Cache* layer : *target.caches()) {
    if (std::ranges::count(cache.kinds_, layer->window(), &KvPages::window) == 0) {
      cache.kinds_.emplace_back(layer->window(), target.page_tokens(), options.sequences, cache.pages_per_sequence_,
                                options.pool_bytes ? PagesFor(layer->window(), target, options) : 0);
    }
    ASSIGN_OR_RETURN(auto storage, Pages::Reserve(layer->page_bytes() * cache.pages(layer->window()).capacity()));
    cache.layers_.push_back({layer->window(), static_cast<int64_t>(layer->page_bytes()), std::move(storage)});
  }
  return cache;
}

CacheBytes KvCache::touched() const {
  CacheBytes bytes;
  for (const Layer& layer : layers_) {
    (layer.window == 0 ? bytes.global : bytes.sliding) += pages(layer.window).high_water() * layer.page_bytes;
  }
  return bytes;
}

void KvCache::Cover(int64_t sequence, int64_t position) {
  for (KvPages& kind : kinds_) kind.Cover(sequence, position);
}

bool KvCache::CanResumeAt(int64_t sequence, int64_t position) const {
  return std::ranges::all_of(kinds_, [&](const KvPages& kind) { return kind.CanResumeAt(sequence, position); });
}

void KvCache::Trim(int64_t sequence, int64_t length, int64_t mark, int64_t slack) {
  for (KvPages& kind : kinds_) kind.Trim(sequence, length, mark, slack);
}

}  // namespace gemcut
