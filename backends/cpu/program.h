// The CPU backend: from a planned module to the machine code of one target.
#pragma once

#include "backends/cpu/simd/target.h"
#include "backends/kernel/dump.h"
#include "backends/kernel/listing.h"
#include "backends/kernel/program.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::cpu {

// Adds the module's kernels that are not on a GPU.
absl::Status AddKernels(mlir::ModuleOp module, const Target& target, const Dump& dump, Program& program);

// Adds the probe kernels.
absl::Status AddProbes(mlir::MLIRContext& context, const Target& target, Program& program);

// EmitKernel adds a KernelFunction to `code`. AddImage compiles the kernels that `emit` adds to both `code` and the
// program.
void EmitKernel(mlir::ModuleOp code, llvm::StringRef name, llvm::function_ref<void(mlir::ValueRange arguments)> emit);
absl::Status AddImage(mlir::MLIRContext& context, const Target& target, const Dump& dump, Program& program,
                      llvm::function_ref<void(mlir::ModuleOp code)> emit, const kernel::Headers& headers = {});

}  // namespace gemcut::cpu
