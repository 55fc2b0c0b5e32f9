#include "backends/vulkan/program.h"

#include "backends/gpu/variants.h"
#include "backends/vulkan/spirv.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::vulkan {
namespace {

gpu::Tiers VulkanTiers() {
  constexpr int kSharedBytes = 32 << 10;
  const auto with_matrices = [](int size, int subgroup_size) {
    return gpu::Abilities{.name = Cat("matrices", size),
                          .shared_bytes = kSharedBytes,
                          .subgroups = true,
                          .matrix_size = size,
                          .subgroup_size = subgroup_size};
  };
  const gpu::Abilities subgroups = {
      .name = "subgroups", .threads = 256, .shared_bytes = kSharedBytes, .subgroups = true, .integer_dot = true};
  // The first matrices are NVIDIA's and AMD's, and the second are lavapipe's.
  return {.general = {subgroups, gpu::Abilities()}, .matrices = {with_matrices(16, 32), with_matrices(8, 8)}};
}

}  // namespace

absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program) {
  const mlir::OwningOpRef<mlir::ModuleOp> code = gpu::AddKernels(module, VulkanTiers(), program);
  mlir::PassManager manager(module.getContext());
  manager.addPass(mlir::createCSEPass());
  if (mlir::failed(manager.run(*code))) return absl::InternalError("a generated shader is invalid; please report it");
  RETURN_IF_ERROR(dump("shaders.mlir", [&](llvm::raw_ostream& out) { code.get().print(out); }));

  llvm::StringMap<uint64_t> offsets;  // Equal shaders are stored once.
  for (const auto& [kernel, shader] : llvm::zip_equal(*code.get().getBody(), program.target.shaders)) {
    RETURN_IF_ERROR(CheckInterrupt());
    ASSIGN_OR_RETURN(const std::vector<uint32_t> words, ToSpirv(&kernel, *shader));
    const std::string_view bytes = AsText(std::as_bytes(std::span(words)));
    RETURN_IF_ERROR(dump(Cat("spirv/", shader->name, ".spv"), [&](llvm::raw_ostream& out) { out << bytes; }));
    const auto [known, is_new] = offsets.try_emplace(bytes, program.shader_code.size());
    if (is_new) program.shader_code += bytes;
    shader->offset = known->second;
    shader->size = bytes.size();
  }
  return absl::OkStatus();
}

}  // namespace gemcut::vulkan
