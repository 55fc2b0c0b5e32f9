// Cuts parts out of a graph.
#pragma once

#include <set>

#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

// A copy whose entry points have only the ops of these layers. Each takes what those read from other ops, and returns
// what other ops read of them.
mlir::OwningOpRef<mlir::ModuleOp> OnlyLayers(mlir::ModuleOp module, const std::set<int64_t>& layers);

// Erases the ops whose results nothing needs, and then the weights and kernels that no op names.
void EraseUnused(mlir::ModuleOp module);

}  // namespace gemcut
