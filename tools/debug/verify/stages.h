// Makes an artifact's graph again from its checkpoint, with the choices that the artifact records.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "passes/passes.h"
#include "runtime/artifact/artifact.h"
#include "tools/debug/verify/graph_check.h"

namespace gemcut::verify {

// Refuses a checkpoint that the artifact cannot have been compiled from. Another fingerprint is not enough for that, as
// releases have computed it in different ways.
absl::Status CheckSource(const Artifact& artifact, const Checkpoint& checkpoint);

// The module as the frontend emits it, and after each pass.
absl::StatusOr<std::vector<Stage>> MakeStages(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                              const schema::Manifest& manifest, const schema::Target& target,
                                              std::span<const passes::GraphPass> pipeline);

}  // namespace gemcut::verify
