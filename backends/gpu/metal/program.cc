#include "backends/gpu/metal/program.h"

#include "backends/gpu/metal/source.h"
#include "backends/gpu/variants.h"

namespace gemcut::metal {
namespace {

// Kernels round by adding and subtracting a constant, and look for NaNs, so no profile can have fast maths. Compilers
// before Metal 3.2 ignore the first line, and the runtime's option does its work.
constexpr std::string_view kArithmetic = R"(#pragma clang diagnostic ignored "-Wunknown-pragmas"
#pragma clang diagnostic ignored "-Wunused-variable"
#pragma clang diagnostic ignored "-Wtautological-compare"
#pragma METAL fp math_mode(safe)
#pragma METAL fp contract(off)
)";

gpu::Tiers MetalTiers() {
  const gpu::Tier simd = {
      {.name = "simd", .threads = 256, .shared_bytes = 32 << 10, .subgroups = true, .subgroup_size = 32}, {{64, 16}}};
  gpu::Tier matrices = simd;
  matrices.name = "matrices";
  matrices.matrices = {8, 8, 8, gpu::MatrixShape::OperandType::kF32};
  matrices.tiles = {{64, 32}, {32, 32}};
  return {.general = {simd}, .matrices = {matrices}};
}

absl::StatusOr<std::string> ToSource(mlir::Operation* kernel, const schema::ShaderT& shader) {
  ASSIGN_OR_RETURN(const std::string source, (shader.matrices != nullptr ? Print : ThroughSpirv)(kernel, shader));
  return Cat(kArithmetic, source);
}

}  // namespace

absl::Status AddKernels(mlir::ModuleOp module, const Dump& dump, Program& program) {
  return gpu::AddKernels(module, MetalTiers(), {"metal", ".metal", ToSource}, dump, program);
}

}  // namespace gemcut::metal
