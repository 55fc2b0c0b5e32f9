// The memory of an artifact's random weights, where the CPU reads them.
#pragma once

#include <memory>
#include <vector>

#include "runtime/artifact/artifact.h"
#include "runtime/platform/memory.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

// Pages that stand for the weights section, with the `wanted` weights filled in. Ctrl-C stops it.
absl::StatusOr<std::unique_ptr<Pages>> GenerateWeights(const Artifact& artifact, const schema::Target& target,
                                                       const std::vector<bool>& wanted, ThreadPool& pool);

}  // namespace gemcut
