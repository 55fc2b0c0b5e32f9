#include "backends/repack/repackers.h"

#include "backends/artifact/weight_bytes.h"
#include "backends/cpu/program.h"
#include "backends/repack/repack_kernel.h"
#include "backends/weights/weights.h"

namespace gemcut::repack {
namespace {

ir::PackOp PackOf(mlir::Value weight) { return weight ? weight.getDefiningOp<ir::PackOp>() : nullptr; }

// Keyed by the derivation of what they pack.
llvm::StringMap<ir::PackOp> MatricesOfCpu(const std::vector<Program>& programs) {
  llvm::StringMap<ir::PackOp> matrices;
  const auto cpu = llvm::find_if(programs, [](const Program& program) { return program.target.device == "cpu"; });
  if (cpu == programs.end()) return matrices;
  for (const mlir::Value weight : cpu->weights) {
    if (ir::PackOp pack = PackOf(weight)) matrices.try_emplace(DerivationOf(pack.getInput()), pack);
  }
  return matrices;
}

// The code asks for no feature, so that a GPU stays usable beside any processor.
absl::StatusOr<Repacker> CompileRepacker(const std::vector<ir::MatrixType>& types, const char* architecture,
                                         const Dump& dump) {
  cpu::Target target = *cpu::FindTarget("portable");
  target.architecture = architecture;
  Program program;
  RETURN_IF_ERROR(cpu::AddImage(*types.front().getContext(), target, dump, program, [&](mlir::ModuleOp code) {
    for (const ir::MatrixType type : types) {
      const std::string name = Cat("repack_", type.getEncoding().name, "_", program.kernels.size());
      cpu::EmitKernel(code, name, [&](mlir::ValueRange arguments) { EmitRepackKernel(type, arguments); });
      program.AddKernel(name);
    }
  }));
  Repacker repacker = {.architecture = architecture, .image = std::move(program.image)};
  for (const auto& kernel : program.target.kernels) repacker.addresses.push_back(kernel->address);
  return repacker;
}

}  // namespace

absl::StatusOr<std::vector<Repacker>> ShareWeights(std::vector<Program>& programs,
                                                   llvm::function_ref<Dump(const std::string& architecture)> dump_for) {
  const llvm::StringMap<ir::PackOp> matrices = MatricesOfCpu(programs);
  std::vector<ir::MatrixType> types;  // Each has a kernel.
  for (Program& program : programs) {
    for (const auto& [value, weight] : llvm::zip(program.weights, program.target.weights)) {
      ir::PackOp own = PackOf(value);
      if (!own || weight->slot_shape || own.getType().getLayout() != ir::Layout::kPlanes) continue;
      ir::PackOp stored = matrices.lookup(DerivationOf(own.getInput()));
      if (!stored) continue;
      const ir::MatrixType type = stored.getType();
      if (!llvm::is_contained(types, type)) types.push_back(type);
      weight->repacking = std::make_unique<schema::RepackingT>();
      weight->repacking->kernel = llvm::find(types, type) - types.begin();
      weight->repacking->stored_size = MatrixSize(type) + ExponentsSize(type);
      weight->repacking->item_bytes = ItemBytes(type);
      value = stored.getResult();
    }
  }
  std::vector<Repacker> repackers;
  if (types.empty()) return repackers;
  for (const char* architecture : {"x86_64", "aarch64"}) {
    ASSIGN_OR_RETURN(repackers.emplace_back(), CompileRepacker(types, architecture, dump_for(architecture)));
  }
  return repackers;
}

}  // namespace gemcut::repack
