// Names an entry point's values after the modules that compute them.
#pragma once

#include "ir/dialect/values.h"

namespace gemcut {

// Each of `outputs` is what its module gives in transformers, and takes the module's name: "layer3.q". Any other value
// adds its op to that: "layer3.q.rope".
void NameValues(mlir::func::FuncOp entry, const llvm::DenseSet<mlir::Value>& outputs);

}  // namespace gemcut
