#include "backends/gpu/metal/program.h"

#include "backends/gpu/metal/print.h"
#include "backends/gpu/variants.h"
#include "backends/kernel/listing.h"

namespace gemcut::metal {
namespace {

// Factors of f32 take the weights that f16 cannot hold. They are also candidates wherever f16 needs two terms, since
// Apple's GPUs multiply both types at about the same rate.
gpu::Tiers MetalTiers() {
  using enum gpu::MatrixShape::OperandType;
  constexpr int kSimdWidth = 32;
  const gpu::Tier simd = {
      {.name = "simd", .threads = 256, .shared_bytes = 32 << 10, .subgroups = true, .subgroup_size = kSimdWidth},
      {{64, 16}, {32, 16}}};
  return {.general = {simd},
          .matrices = {simd.WithMatrices({8, 8, 8, kF16}, kSimdWidth, 256, {{128, 32}, {64, 32}, {32, 32}}),
                       simd.WithMatrices({8, 8, 8, kF32}, kSimdWidth, 256, {{64, 32}, {32, 32}})}};
}

absl::StatusOr<gpu::Translation> Translate(mlir::Operation* kernel, const schema::ShaderT& shader) {
  ASSIGN_OR_RETURN(std::string source, Print(kernel, shader, /*uses_names=*/false));
  return gpu::Translation{std::move(source), [kernel, &shader](const std::string& header) {
                            return kernel::AsComment(header, "") + *Print(kernel, shader, /*uses_names=*/true);
                          }};
}

gpu::Language ShadingLanguage() { return {"metal", ".metal", Translate}; }

}  // namespace

absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program) {
  return gpu::AddKernels(module, MetalTiers(), ShadingLanguage(), dump, program);
}

absl::Status AddProbes(mlir::MLIRContext& context, Program& program) {
  return gpu::AddProbes(context, MetalTiers(), ShadingLanguage(), program);
}

}  // namespace gemcut::metal
