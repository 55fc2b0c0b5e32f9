// Turns the MLIR of one shader into a SPIR-V module for Vulkan 1.2.
#pragma once

#include <vector>

#include "mlir/IR/Operation.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/status.h"

namespace gemcut::gpu {

// `kernel` is a gpu.module from gpu::Workgroup. It is left empty.
absl::StatusOr<std::vector<uint32_t>> ToSpirv(mlir::Operation* kernel, const schema::ShaderT& shader);

// MLIR has no op for GLSL's UnpackHalf2x16, which needs no support for f16. This turns the calls of the function of
// that name into it. The module must already import GLSL's instructions.
std::vector<uint32_t> WithUnpackHalves(llvm::ArrayRef<uint32_t> module, std::string_view function);

}  // namespace gemcut::gpu
