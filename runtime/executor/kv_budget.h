// How many pages each kind of layer gets.
#pragma once

#include "runtime/artifact/manifest_generated.h"
#include "runtime/executor/step_options.h"
#include "runtime/kv/kv_cache.h"

namespace gemcut {

// The most soft tokens that attend to each other, and so must run in one step. 0 if none do.
int64_t LongestBlock(const schema::Manifest& manifest);

// The most pages that the sequences can have in use in each cache with this window, or else its share of their pool.
int64_t PagesFor(int64_t window, const schema::Target& target, const StepOptions& options);

absl::StatusOr<KvCache> CreateKvCache(const schema::Target& target, const StepOptions& options);

// The pool that one sequence needs to fill its context.
int64_t LeastPool(const schema::Target& target, const StepOptions& options);

// Settles the size of a pool on a device with this much memory, shrinking the context to fit it where that may be done.
absl::StatusOr<StepOptions> WithPoolSized(StepOptions options, const schema::Target& target, int64_t device_memory);

// Does the same on the CPU, within this process's limits. Without a pool, only a limit on address space shrinks the
// context.
absl::StatusOr<StepOptions> WithHostCacheSized(StepOptions options, const schema::Target& target);

}  // namespace gemcut
