// The Vulkan backend: from a planned module to the SPIR-V of its GPU kernels.
#pragma once

#include "backends/kernel/dump.h"
#include "backends/kernel/program.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::vulkan {

// Adds the module's kernels that are on a GPU, in variants that between them suit any with Vulkan 1.2.
absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program);

// Likewise for the probe kernels.
absl::Status AddProbes(mlir::MLIRContext& context, Program& program);

}  // namespace gemcut::vulkan
