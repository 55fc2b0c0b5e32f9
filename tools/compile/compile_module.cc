#include "tools/compile/compile_module.h"

#include "absl/strings/str_format.h"
#include "backends/cpu/program.h"
#include "ir/attributes.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "passes/passes.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/shared_files.h"
#include "tools/compile/artifact_writer.h"

namespace gemcut {
namespace {

// Writes each stage to the next numbered file of `folder`.
Dump DumpInto(const std::filesystem::path& folder) {
  return [folder, number = 0](std::string_view name, llvm::function_ref<void(llvm::raw_ostream&)> print) mutable {
    if (folder.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(MakeFolder(folder));
    std::string text;
    llvm::raw_string_ostream stream(text);
    print(stream);
    return WriteFile(folder / absl::StrFormat("%02d-%s", number++, name), AsBytes(text));
  };
}

absl::Status RunPasses(mlir::ModuleOp module, const Dump& dump) {
  const auto dump_graph = [&](std::string_view stage) {
    return dump(Cat(stage, ".mlir"), [&](llvm::raw_ostream& out) {
      module.print(out, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
    });
  };
  const auto failure = [](std::string_view stage) {
    return absl::InternalError(Cat("the graph is invalid after ", stage, "; please report it, with --dump-ir's files"));
  };
  RETURN_IF_ERROR(dump_graph("frontend"));
  if (mlir::failed(mlir::verify(module))) return failure("the frontend");
  for (const passes::GraphPass& pass : passes::Pipeline()) {
    RETURN_IF_ERROR(CheckInterrupt());
    mlir::PassManager manager(module.getContext());
    manager.addPass(pass.Create());
    const mlir::LogicalResult result = manager.run(module);
    RETURN_IF_ERROR(dump_graph(pass.name));
    if (mlir::failed(result)) return failure(pass.name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CompileModule(mlir::ModuleOp module, const ArtifactContents& contents, const ModuleOptions& options) {
  // First, so that a place that cannot be written is reported before the work.
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(options.output));
  const std::string names = llvm::join(llvm::map_range(options.targets, std::mem_fn(&cpu::Target::name)), ",");
  module->setAttr(ir::kTargetAttr, mlir::StringAttr::get(module.getContext(), names));
  const Dump dump = DumpInto(options.dump_folder);
  RETURN_IF_ERROR(RunPasses(module, dump));
  std::vector<cpu::Program> programs;
  for (const cpu::Target& target : options.targets) {
    const Dump dump_kernels = [&](std::string_view name, llvm::function_ref<void(llvm::raw_ostream&)> print) {
      return dump(options.targets.size() == 1 ? std::string(name) : Cat(target.name, "-", name), print);
    };
    ASSIGN_OR_RETURN(programs.emplace_back(), cpu::GenerateProgram(module, target, dump_kernels));
  }
  return WriteArtifact(std::move(programs), contents, options, *file);
}

}  // namespace gemcut
