// The memory that one sequence of an artifact takes.
#pragma once

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

struct MemoryNeeded {
  int64_t context_size, weights, kv_cache, step;

  int64_t total() const { return weights + kv_cache + step; }
};

// With that many of its slots for adapters, if it has any.
int64_t WeightBytesOf(const schema::Target& target, int64_t adapter_slots);

// Assumes a full context and the default chunk. `context_size` is at most the model's own, for which it may be 0.
MemoryNeeded MemoryOf(const schema::Manifest& manifest, const schema::Target& target, int64_t context_size);

}  // namespace gemcut
