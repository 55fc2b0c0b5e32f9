// A checkpoint's graph, before any pass.
#pragma once

#include "backends/weights/weight_source.h"
#include "frontend/checkpoint/checkpoint.h"
#include "mlir/IR/BuiltinOps.h"
#include "passes/profiles/profile.h"

namespace gemcut {

// Creates a context that has loaded the dialects of a graph.
std::unique_ptr<mlir::MLIRContext> MakeContext();

struct ModelFiles {
  std::string checkpoint;
  std::string assistant;  // Empty for none.
  std::string mmproj;     // Empty for the towers that came with the model.
  bool text_only = false;
  WeightValues values = WeightValues::kStored;  // A model with random weights has no towers.
  std::string adapter = {};                     // A LoRA adapter to store. Empty for none.
  int64_t adapter_rank = 0;                     // Of the slots for adapters. 0 for none.
};

absl::StatusOr<Checkpoint> OpenModel(const ModelFiles& files);

// `name` is as --tower gives it.
absl::StatusOr<const Checkpoint*> TowerOf(const Checkpoint& model, const std::string& name);

// Removes the profile's entry points that the model lacks. A tower takes the choices for prefill.
void FitToModel(passes::Profile& profile, const Checkpoint& checkpoint);

// Emits the model's entry points as primitives. `quantize` is empty to keep the checkpoint's encodings.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> EmitModule(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                                             const passes::Profile& profile,
                                                             const std::string& quantize);

// Records the profile's choices for the passes, and gives the caches its type.
void ApplyProfile(const passes::Profile& profile, mlir::ModuleOp module);

// The profile that a module was emitted with.
passes::Profile ProfileOf(mlir::ModuleOp module);

schema::ModelT DescribeModel(const Checkpoint& checkpoint);

// `checkpoint` must outlive the result.
WeightSource WeightsOf(const Checkpoint& checkpoint);

}  // namespace gemcut
