// The BatchModel that runs an artifact.
#pragma once

#include "runtime/executor/engine.h"
#include "runtime/scheduler/scheduler.h"

namespace gemcut {

// With `pool_bytes`, the sequences share a bounded pool of that size, as in StepOptions. Without it, each has room for
// its own context, which suits PrefixCaching::kLatest with at most one scope for each sequence.
absl::StatusOr<std::unique_ptr<BatchModel>> LoadBatchModel(const std::shared_ptr<const Artifact>& artifact,
                                                           const EngineOptions& options, int32_t sequences,
                                                           std::optional<int64_t> pool_bytes);

// These speculators draft with the model's assistant, or else by prompt lookup. The model must outlive them.
SpeculatorMaker OwnSpeculators(BatchModel& model);

}  // namespace gemcut
