#include "runtime/kv/kv_cache.h"

#include <algorithm>

#include "runtime/platform/arithmetic.h"

namespace gemcut {

absl::StatusOr<KvCache> KvCache::Create(const schema::Target& target, int64_t sequences, int64_t context_size,
                                        absl::FunctionRef<int64_t(int64_t window)> capacity) {
  KvCache cache;
  cache.pages_per_sequence_ = CeilDiv(context_size, target.page_tokens());
  for (const schema::Cache* layer : *target.caches()) {
    if (std::ranges::count(cache.pools_, layer->window(), &KvPages::window) == 0) {
      cache.pools_.emplace_back(layer->window(), target.page_tokens(), sequences, cache.pages_per_sequence_,
                                capacity(layer->window()));
    }
    ASSIGN_OR_RETURN(auto storage,
                     Pages::ReserveUncommitted(layer->page_bytes() * cache.pages(layer->window()).capacity()));
    cache.layers_.push_back({layer->window(), static_cast<int64_t>(layer->page_bytes()), std::move(storage)});
  }
  return cache;
}

absl::Status KvCache::Commit(size_t layer) {
  return layers_[layer].storage->Commit(pages(layers_[layer].window).high_water() * layers_[layer].page_bytes);
}

CacheBytes KvCache::touched() const {
  CacheBytes bytes;
  for (const Layer& layer : layers_) {
    (layer.window == 0 ? bytes.global : bytes.sliding) += pages(layer.window).high_water() * layer.page_bytes;
  }
  return bytes;
}

bool KvCache::CanResumeAt(int64_t sequence, int64_t position) const {
  return std::ranges::all_of(pools_, [&](const KvPages& pool) { return pool.CanResumeAt(sequence, position); });
}

void KvCache::Trim(int64_t sequence, int64_t length, int64_t resume_point, int64_t slack) {
  for (KvPages& pool : pools_) pool.Trim(sequence, length, resume_point, slack);
}

}  // namespace gemcut
