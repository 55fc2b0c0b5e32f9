// The CPU backend: from a planned module to the machine code of one target.
#pragma once

#include "backends/cpu/target.h"
#include "backends/dump.h"
#include "backends/program.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::cpu {

// Adds the module's kernels that are not on a GPU.
absl::Status AddKernels(mlir::ModuleOp module, const Target& target, const Dump& dump, Program& program);

}  // namespace gemcut::cpu
