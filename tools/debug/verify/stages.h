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

struct Source {
  Checkpoint checkpoint;
  mlir::OwningOpRef<mlir::ModuleOp> edited = {};  // Null if the reference is the checkpoint's own graph.
};

// Opens the checkpoint, and any edited graph that the artifact holds. It checks that they suit the artifact.
absl::StatusOr<Source> OpenSource(mlir::MLIRContext& context, const Artifact& artifact, const Request& request);

// The module as it is, and after each pass that it has left.
absl::StatusOr<std::vector<Stage>> StagesOf(mlir::ModuleOp module, const schema::Target& target,
                                            std::span<const passes::GraphPass> pipeline);

// The same, from the module that the frontend emits.
absl::StatusOr<std::vector<Stage>> MakeStages(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                              const schema::Manifest& manifest, const schema::Target& target,
                                              std::span<const passes::GraphPass> pipeline);

}  // namespace gemcut::verify
