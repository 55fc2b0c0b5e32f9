// The Metal backend: from a planned module to the source of its GPU kernels.
#pragma once

#include "backends/kernel/dump.h"
#include "backends/kernel/program.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::metal {

// Adds the module's kernels that are on a GPU, for Apple silicon.
absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program);

// Likewise for the probe kernels.
absl::Status AddProbes(mlir::MLIRContext& context, Program& program);

}  // namespace gemcut::metal
