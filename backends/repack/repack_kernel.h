// The kernel that turns a matrix in the CPU's panels or lines into a GPU's planes, as an artifact loads.
#pragma once

#include "ir/dialect/dialect.h"

namespace gemcut::repack {

// The bytes of planes that one work item makes.
int64_t ItemBytes(ir::MatrixType stored);

// Emits the body of a KernelFunction with RepackBindings. What it reads is as StreamWeight gives it with exponents, and
// what it writes is as gpu::PackRows does. It needs nothing beyond its architecture's 128-bit vectors.
void EmitRepackKernel(ir::MatrixType stored, mlir::ValueRange arguments);

}  // namespace gemcut::repack
