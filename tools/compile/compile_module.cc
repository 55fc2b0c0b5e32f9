#include "tools/compile/compile_module.h"

#include "absl/strings/str_format.h"
#include "backends/cpu/program.h"
#include "backends/dispatch_list.h"
#include "backends/metal/program.h"
#include "backends/vulkan/program.h"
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

// Writes each stage to the next numbered file of `folder`. One whose name has a folder goes there, with no number.
Dump DumpInto(const std::filesystem::path& folder) {
  return [folder, number = 0](std::string_view name, llvm::function_ref<void(llvm::raw_ostream&)> print) mutable {
    if (folder.empty()) return absl::OkStatus();
    const bool is_nested = name.find('/') != std::string_view::npos;
    const std::filesystem::path path =
        folder / (is_nested ? std::string(name) : absl::StrFormat("%02d-%s", number++, name));
    RETURN_IF_ERROR(MakeFolder(path.parent_path()));
    std::string text;
    llvm::raw_string_ostream stream(text);
    print(stream);
    return WriteFile(path, AsBytes(text));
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
    if (pass.needs_gpu && !module->hasAttr(ir::kGpuAttr)) continue;
    mlir::PassManager manager(module.getContext());
    manager.addPass(pass.Create());
    const mlir::LogicalResult result = manager.run(module);
    RETURN_IF_ERROR(dump_graph(pass.name));
    if (mlir::failed(result)) return failure(pass.name);
  }
  return absl::OkStatus();
}

Dump WithPrefix(const Dump& dump, std::string prefix) {
  return
      [&dump, prefix = std::move(prefix)](std::string_view name, llvm::function_ref<void(llvm::raw_ostream&)> print) {
        return dump(prefix.empty() ? std::string(name) : Cat(prefix, "-", name), print);
      };
}

void RecordTarget(mlir::ModuleOp module, const std::string& device, const ModuleOptions& options) {
  mlir::Builder builder(module.getContext());
  const std::string cpus = llvm::join(llvm::map_range(options.targets, std::mem_fn(&cpu::Target::name)), ",");
  module->setAttr(ir::kTargetAttr, builder.getStringAttr(device == "cpu"     ? cpus
                                                         : options.gpu_share ? Cat(device, "+", cpus)
                                                                             : device));
  if (device == "cpu") return;
  mlir::NamedAttrList share;
  if (options.gpu_share) {
    share.set(ir::kGpuLayersKey, builder.getI64IntegerAttr(options.gpu_share->layers));
    share.set(ir::kGpuExpertLayersKey, builder.getI64IntegerAttr(options.gpu_share->expert_layers));
  }
  module->setAttr(ir::kGpuAttr, share.getDictionary(module.getContext()));
}

// One program or, if the CPU has kernels, one for each of its targets.
absl::Status AddPrograms(mlir::ModuleOp module, const std::string& device, const ModuleOptions& options,
                         const Dump& dump, std::vector<Program>& programs) {
  RecordTarget(module, device, options);
  RETURN_IF_ERROR(RunPasses(module, dump));
  Program common;
  common.target.device = device;
  if (device == "vulkan") RETURN_IF_ERROR(vulkan::AddKernels(module, dump, common));
  if (device == "metal") RETURN_IF_ERROR(metal::AddKernels(module, dump, common));
  const auto is_for_cpu = [](mlir::func::FuncOp function) { return function.isPrivate() && !ir::IsOnGpu(function); };
  if (llvm::none_of(module.getOps<mlir::func::FuncOp>(), is_for_cpu)) {
    ListDispatches(module, programs.emplace_back(std::move(common)));
    return absl::OkStatus();
  }
  for (const cpu::Target& target : options.targets) {
    Program& program = programs.emplace_back(common);
    RETURN_IF_ERROR(
        cpu::AddKernels(module, target, WithPrefix(dump, options.targets.size() == 1 ? "" : target.name), program));
    ListDispatches(module, program);
  }
  return absl::OkStatus();
}

}  // namespace

std::string CpuFor(const std::string& cpu, const std::vector<std::string>& devices) {
  if (!cpu.empty()) return cpu;
  return llvm::is_contained(devices, "metal") ? "apple-m2,apple-m1" : "native";
}

absl::Status CompileModule(mlir::ModuleOp module, const ArtifactContents& contents, const ModuleOptions& options) {
  // First, so that a place that cannot be written is reported before the work.
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(options.output));
  const Dump dump = DumpInto(options.dump_folder);
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> copies;  // The programs' weights are their values.
  std::vector<Program> programs;
  for (const std::string& device : options.devices) {
    const mlir::ModuleOp own = &device == &options.devices.back() ? module : *copies.emplace_back(module.clone());
    RETURN_IF_ERROR(
        AddPrograms(own, device, options, WithPrefix(dump, options.devices.size() == 1 ? "" : device), programs));
  }
  return WriteArtifact(std::move(programs), contents, options, *file);
}

}  // namespace gemcut
