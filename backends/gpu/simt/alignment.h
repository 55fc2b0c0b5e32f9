// Static analysis of the alignment of a shader's addresses.
#pragma once

#include "mlir/IR/Operation.h"
#include "runtime/platform/status.h"

namespace gemcut::gpu {

// The largest power of two, up to 2^16, that an integer is sure to be a multiple of.
int64_t KnownFactor(mlir::Value integer);

// Refuses a gpu.module unless all its matrix loads and stores are provably aligned as Vulkan requires: the pointer and
// the stride to 16 bytes, or to the size of a row or column if that is less. Validation layers cannot see a misaligned
// one, and it loses the device.
absl::Status CheckMatrixAlignment(mlir::Operation* shader);

}  // namespace gemcut::gpu
