// An artifact, as a scheduler runs it.
#pragma once

#include "runtime/executor/engine.h"
#include "runtime/scheduler/scheduler.h"

namespace gemcut {

// The sequences share `pool_bytes` of keys and values, as in StepOptions.
absl::StatusOr<std::unique_ptr<BatchModel>> LoadBatchModel(std::shared_ptr<const Artifact> artifact,
                                                           const EngineOptions& options, int32_t sequences,
                                                           int64_t pool_bytes);

// They guess with the model's assistant, or else by looking up the text. The model must outlive them.
SpeculatorMaker OwnSpeculators(BatchModel& model);

}  // namespace gemcut
