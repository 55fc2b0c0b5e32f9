// How far a module is through the pipeline, and what that has settled.
#pragma once

#include <string>

#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

// The last pass that ran, or "frontend". Empty if the module does not say.
std::string StageOf(mlir::ModuleOp module);

// Whether the module is at that pass's stage, or a later one.
bool HasRun(mlir::ModuleOp module, std::string_view pass);

// Whether a pass that this switch of a profile turns on or off is behind the module.
bool IsFusionSettled(mlir::ModuleOp module, std::string_view fusion);

// The values of the attributes that no later pass reads, so that changing them would have no effect.
std::string SettledChoices(mlir::ModuleOp module);

}  // namespace gemcut
