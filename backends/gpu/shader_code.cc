#include "backends/gpu/shader_code.h"

#include "backends/gpu/simt/alignment.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "runtime/platform/interrupt.h"

namespace gemcut::gpu {

absl::Status AddShaders(mlir::ModuleOp code, const Language& language, const Dump& dump, Program& program) {
  mlir::PassManager manager(code.getContext());
  manager.addPass(mlir::createCSEPass());
  if (mlir::failed(manager.run(code))) return absl::InternalError("a generated shader is invalid; please report it");
  RETURN_IF_ERROR(dump("shaders.mlir", [&](llvm::raw_ostream& out) { code.print(out); }));

  llvm::StringMap<uint64_t> offsets;  // Equal shaders are stored once.
  for (const auto& [kernel, shader] : llvm::zip_equal(*code.getBody(), program.target.shaders)) {
    RETURN_IF_ERROR(CheckInterrupt());
    if (shader->matrices != nullptr) RETURN_IF_ERROR(CheckMatrixAlignment(&kernel));
    ASSIGN_OR_RETURN(const std::string bytes, language.translate(&kernel, *shader));
    const std::string file = Cat(language.folder, "/", shader->name, language.extension);
    RETURN_IF_ERROR(dump(file, [&](llvm::raw_ostream& out) { out << bytes; }));
    const auto [known, is_new] = offsets.try_emplace(bytes, program.shader_code.size());
    if (is_new) program.shader_code += bytes;
    shader->offset = known->second;
    shader->size = bytes.size();
  }
  return absl::OkStatus();
}

}  // namespace gemcut::gpu
