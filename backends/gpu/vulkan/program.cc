#include "backends/gpu/vulkan/program.h"

#include "backends/gpu/spirv/spirv.h"
#include "backends/gpu/variants.h"

namespace gemcut::vulkan {
namespace {

gpu::Tiers VulkanTiers() {
  using enum gpu::MatrixShape::OperandType;
  const gpu::Tier subgroups = {{.name = "subgroups", .threads = 256, .shared_bytes = 32 << 10, .subgroups = true},
                               {{64, 16}, {32, 16}}};
  gpu::Tier dots = subgroups;
  dots.name = "dots";
  dots.integer_dot = true;
  const auto matrices = [&](gpu::MatrixShape shape, int subgroup_size, int threads, std::vector<gpu::TileSize> tiles) {
    return subgroups.WithMatrices(shape, subgroup_size, threads, std::move(tiles));
  };
  return {.general = {dots, subgroups, {gpu::Capabilities(), {{32, 16}}}},
          .matrices = {
              matrices({16, 16, 16, kF16}, 32, 256, {{128, 32}, {128, 64}, {64, 32}, {32, 32}}),  // NVIDIA and AMD.
              matrices({16, 16, 16, kF16}, 64, 256, {{128, 32}}),                                 // AMD.
              matrices({8, 16, 16, kF16}, 16, 512, {{128, 16}, {64, 16}, {32, 16}}),              // Intel, from Xe2 on.
              matrices({8, 8, 8, kF16}, 8, 128, {{64, 32}}),                                      // lavapipe.
              matrices({16, 16, 32, kInt8}, 32, 256, {{64, 32}}),                                 // NVIDIA.
              matrices({16, 16, 16, kInt8}, 32, 256, {{64, 32}}),                                 // AMD.
              matrices({8, 16, 32, kInt8}, 16, 256, {{64, 16}}),                                  // Intel.
              matrices({8, 8, 8, kInt8}, 8, 128, {{64, 32}}),                                     // lavapipe.
          }};
}

std::string ToBytes(const std::vector<uint32_t>& words) { return std::string(AsText(std::as_bytes(std::span(words)))); }

absl::StatusOr<gpu::Translation> Translate(mlir::Operation* kernel, const schema::ShaderT& shader) {
  ASSIGN_OR_RETURN(const gpu::NamedSpirv spirv, gpu::ToSpirv(kernel, shader));
  return gpu::Translation{ToBytes(spirv.words),
                          [spirv](const std::string& header) { return ToBytes(gpu::WithNames(spirv, header)); }};
}

gpu::Language Spirv() { return {"spirv", ".spv", Translate}; }

}  // namespace

absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program) {
  return gpu::AddKernels(module, VulkanTiers(), Spirv(), dump, program);
}

absl::Status AddProbes(mlir::MLIRContext& context, Program& program) {
  return gpu::AddProbes(context, VulkanTiers(), Spirv(), program);
}

}  // namespace gemcut::vulkan
