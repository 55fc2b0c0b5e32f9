#include "runtime/executor/memory_needed.h"

#include "runtime/artifact/entry_points.h"
#include "runtime/artifact/format.h"
#include "runtime/artifact/step_constants.h"
#include "runtime/executor/adapter_slots.h"
#include "runtime/executor/kv_budget.h"
#include "runtime/executor/step_checks.h"
#include "runtime/kv/kv_pages.h"

namespace gemcut {

int64_t WeightBytesOf(const schema::Target& target, int64_t adapter_slots) {
  int64_t bytes = 0;
  for (const schema::Weight* weight : *target.weights())
    bytes +=
        weight->slot_shape() == nullptr ? static_cast<int64_t>(weight->size()) : adapter_slots * SlotBytes(*weight);
  return bytes;
}

MemoryNeeded MemoryOf(const schema::Manifest& manifest, const schema::Target& target, int64_t context_size) {
  MemoryNeeded needed = {context_size == 0 ? manifest.model()->context_length() : context_size, 0, 0, 0};
  const bool is_encoder = manifest.embedding() != nullptr;  // It takes a text in one step.
  const int64_t most_rows = std::max(kDefaultChunk, LongestBlock(manifest));
  const int64_t chunk = is_encoder ? needed.context_size : std::min(most_rows, needed.context_size);
  needed.weights = WeightBytesOf(target, /*adapter_slots=*/1);
  for (const schema::Cache* cache : *target.caches()) {
    needed.kv_cache += static_cast<int64_t>(cache->page_bytes()) *
                       KvPages::MostInUse(cache->window(), target.page_tokens(), needed.context_size, chunk);
  }
  for (const schema::EntryPoint* entry : *target.entry_points()) {
    StepSizes step = {.rows = TakesPrompts(entry->kind()) ? chunk : 1,
                      .wanted = 1,
                      .keys = RoundUp(needed.context_size, target.page_tokens())};
    const auto size = [&] {
      int64_t bytes = 0;
      for (const schema::Buffer* buffer : *entry->buffers()) bytes += BytesOf(*buffer, step);
      return bytes;
    };
    while (!is_encoder && step.rows > 1 && size() > kBufferBudget) step.rows /= 2;
    needed.step = std::max(needed.step, size());
  }
  return needed;
}

}  // namespace gemcut
