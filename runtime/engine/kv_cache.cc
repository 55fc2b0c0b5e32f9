#include "runtime/engine/kv_cache.h"

#include <algorithm>

#include "runtime/platform/arithmetic.h"

namespace gemcut {

absl::StatusOr<KvCache> KvCache::Create(const schema::Target& target, int64_t sequences, int64_t context_size) {
  KvCache cache;
  cache.pages_per_sequence_ = CeilDiv(context_size, target.page_tokens());
  for (const schema::Cache* layer : *target.caches()) {
    ASSIGN_OR_RETURN(auto storage, Pages::Reserve(layer->page_bytes() * cache.pages_per_sequence_ * sequences));
    cache.layers_.push_back({layer->window(), static_cast<int64_t>(layer->page_bytes()), std::move(storage)});
    cache.kinds_.try_emplace(layer->window(), layer->window(), target.page_tokens(), sequences,
                             cache.pages_per_sequence_);
  }
  return cache;
}

CacheBytes KvCache::touched() const {
  CacheBytes bytes;
  for (const Layer& layer : layers_) {
    (layer.window == 0 ? bytes.global : bytes.sliding) += kinds_.at(layer.window).high_water() * layer.page_bytes;
  }
  return bytes;
}

void KvCache::Cover(int64_t sequence, int64_t position) {
  for (auto& [window, pages] : kinds_) pages.Cover(sequence, position);
}

bool KvCache::CanResumeAt(int64_t sequence, int64_t position) const {
  return std::ranges::all_of(kinds_, [&](const auto& kind) { return kind.second.CanResumeAt(sequence, position); });
}

void KvCache::Trim(int64_t sequence, int64_t length, int64_t mark, int64_t slack) {
  for (auto& [window, pages] : kinds_) pages.Trim(sequence, length, mark, slack);
}

}  // namespace gemcut
