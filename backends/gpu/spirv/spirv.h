// Turns the MLIR of one shader into a SPIR-V module for Vulkan 1.2.
#pragma once

#include <map>
#include <vector>

#include "mlir/IR/Operation.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/status.h"

namespace gemcut::gpu {

struct NamedSpirv {
  std::vector<uint32_t> words;                 // With no debug instructions.
  std::map<uint32_t, std::string> names = {};  // By id.
};

// `kernel` is a gpu.module from gpu::Workgroup. It is left empty.
absl::StatusOr<NamedSpirv> ToSpirv(mlir::Operation* kernel, const schema::ShaderT& shader);

// MLIR's serializer names only symbols, but it does write lines. So MarkNames gives each named op a line that is the
// index of its name, and TakeNames turns those lines into names again.
std::vector<std::string> MarkNames(mlir::Operation* module);
NamedSpirv TakeNames(llvm::ArrayRef<uint32_t> module, const std::vector<std::string>& marked);

// The module with its names, and with `header` as its first string.
std::vector<uint32_t> WithNames(const NamedSpirv& spirv, std::string_view header);

// MLIR has no op for GLSL's UnpackHalf2x16, which needs no support for f16. This turns the calls of the function of
// that name into it. The module must already import GLSL's instructions.
std::vector<uint32_t> WithUnpackHalves(llvm::ArrayRef<uint32_t> module, std::string_view function);

}  // namespace gemcut::gpu
