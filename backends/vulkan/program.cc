#include "backends/vulkan/program.h"

#include "backends/gpu/shader_code.h"
#include "backends/spirv/spirv.h"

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

absl::StatusOr<std::string> ToBytes(mlir::Operation* kernel, const schema::ShaderT& shader) {
  ASSIGN_OR_RETURN(const std::vector<uint32_t> words, gpu::ToSpirv(kernel, shader, /*marks_arithmetic=*/true));
  return std::string(AsText(std::as_bytes(std::span(words))));
}

gpu::Language Spirv() { return {"spirv", ".spv", ToBytes}; }

}  // namespace

absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program) {
  return gpu::AddShaders(*gpu::AddKernels(module, VulkanTiers(), program), Spirv(), dump, program);
}

absl::Status AddProbes(mlir::MLIRContext& context, Program& program) {
  return gpu::AddShaders(*gpu::AddProbes(context, VulkanTiers(), program), Spirv(), NoDump, program);
}

}  // namespace gemcut::vulkan
