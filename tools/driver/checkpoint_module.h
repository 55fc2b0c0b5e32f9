// A checkpoint's graph, before any pass.
#pragma once

#include "backends/weights/weight_source.h"
#include "frontend/checkpoint/checkpoint.h"
#include "mlir/IR/BuiltinOps.h"
#include "passes/profiles/profile.h"

namespace gemcut {

// Creates a context that has loaded the dialects of a graph.
std::unique_ptr<mlir::MLIRContext> MakeContext();

// `assistant` is the path of the assistant's checkpoint, or empty for none.
absl::StatusOr<Checkpoint> OpenModel(const std::string& path, const std::string& assistant,
                                     WeightValues values = WeightValues::kStored);

// Removes the profile's entry points that the model lacks.
void FitToModel(passes::Profile& profile, const Checkpoint& checkpoint);

// Emits the model's entry points as primitives. `quantize` is empty to keep the checkpoint's encodings.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> EmitModule(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                                             const passes::Profile& profile,
                                                             const std::string& quantize);

// The profile that a module was emitted with.
passes::Profile ProfileOf(mlir::ModuleOp module);

// `checkpoint` must outlive the result.
WeightSource WeightsOf(const Checkpoint& checkpoint);

}  // namespace gemcut
