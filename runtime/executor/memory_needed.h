// The memory that one sequence of an artifact takes.
#pragma once

#include "runtime/artifact/manifest_generated.h"

namespace gemcut {

struct MemoryNeeded {
  int64_t context_size, weights, kv_cache, step;

  int64_t total() const { return weights + kv_cache + step; }
};

// With a full context, for chunks of 512. `context_size` is 0 for the model's own, and no more than that.
MemoryNeeded MemoryOf(const schema::Manifest& manifest, const schema::Target& target, int64_t context_size);

}  // namespace gemcut
