#include "tools/driver/compile_module.h"

#include "backends/artifact/dispatch_list.h"
#include "backends/cpu/program.h"
#include "backends/gpu/metal/program.h"
#include "backends/gpu/vulkan/program.h"
#include "backends/repack/repackers.h"
#include "ir/dialect/attributes.h"
#include "llvm/ADT/StringExtras.h"
#include "tools/driver/dump_folder.h"
#include "tools/driver/graph_text.h"

namespace gemcut {
namespace {

// Checks that every op is a dispatch with buffers. The passes ensure that, but an edited dump may break it.
absl::Status CheckPlanned(mlir::ModuleOp module) {
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    GEMCUT_CHECK(ir::IsDeclared(entry));
    for (mlir::Operation& op : entry.front().without_terminator()) {
      auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op);
      if (dispatch ? dispatch.getBuffers().has_value() : ir::IsWeightOp(&op) || mlir::isa<ir::ReshapeOp>(op)) continue;
      return Invalid("the ", op.getName().stripDialect().str(), " at \"", ir::NameOf(op.getLoc()), "\" in ",
                     entry.getName().str(),
                     " has no kernel or no buffers; add it to a dump from before form-dispatches");
    }
  }
  return absl::OkStatus();
}

class Compilation {
 public:
  Compilation(const ModuleOptions& options, DumpFolder dumps) : options_(options), dumps_(std::move(dumps)) {}

  absl::Status Run(mlir::ModuleOp module, const ArtifactContents& contents, AtomicFile& file) {
    const bool makes_kernels = options_.last_stage.empty() || options_.last_stage == kKernelsStage;
    absl::Status status;
    for (const std::string& device : options_.devices) {
      const mlir::ModuleOp own = &device == &options_.devices.back() ? module : *copies_.emplace_back(module.clone());
      const std::string prefix = options_.devices.size() == 1 ? "" : device;
      RecordTarget(own, device, options_);
      status = Transform(own, prefix);
      if (status.ok() && makes_kernels) status = AddPrograms(own, device, prefix);
      if (!status.ok()) break;
    }
    // Random weights are made in each device's own layout.
    if (status.ok() && makes_kernels && contents.random_rms.empty()) status = ShareWeights();
    status.Update(dumps_.Finish());
    RETURN_IF_ERROR(status);
    if (options_.last_stage.empty())
      return WriteArtifact(std::move(programs_), contents, options_.progress, file, repackers_);
    if (makes_kernels) return WriteManifestAlone(std::move(programs_), contents, file);
    RETURN_IF_ERROR(file.WriteAt(0, AsBytes(GraphText(module, options_.dump_layers))));
    return file.Commit();
  }

 private:
  absl::Status Transform(mlir::ModuleOp module, const std::string& prefix) {
    PassOptions steps = {options_.pipeline, options_.last_stage};
    if (options_.dump_folder.empty()) return RunPasses(module, steps);
    steps.keep_reproducer = [&](const std::string& text) -> absl::StatusOr<std::string> {
      RETURN_IF_ERROR(dumps_.WriteUnlisted("reproducer.mlir", text));
      return options_.dump_folder / "reproducer.mlir";
    };
    steps.after_stage = [&](std::string_view stage, std::string_view summary) {
      return dumps_.Write(WithPrefix(prefix, Cat(stage, ".mlir")), summary,
                          [&](llvm::raw_ostream& out) { out << GraphText(module, options_.dump_layers); });
    };
    steps.on_decision = [&](Decision decision) {
      decision.entry = WithPrefix(prefix, decision.entry);
      dumps_.Note(decision);
    };
    return RunPasses(module, steps);
  }

  // Adds one program or, if the CPU runs any kernels, one for each CPU target.
  absl::Status AddPrograms(mlir::ModuleOp module, const std::string& device, const std::string& prefix) {
    RETURN_IF_ERROR(CheckPlanned(module));
    Program common;
    common.target.device = device;
    if (device != "cpu" && options_.gpu_share) {
      common.target.gpu_layers = options_.gpu_share->layers;
      common.target.gpu_expert_layers = options_.gpu_share->expert_layers;
    }
    if (device == "vulkan") RETURN_IF_ERROR(vulkan::AddKernels(module, dumps_.ForKernels(prefix), common));
    if (device == "metal") RETURN_IF_ERROR(metal::AddKernels(module, dumps_.ForKernels(prefix), common));
    const auto is_for_cpu = [](mlir::func::FuncOp function) { return function.isPrivate() && !ir::IsOnGpu(function); };
    if (llvm::none_of(module.getOps<mlir::func::FuncOp>(), is_for_cpu)) {
      ListDispatches(module, programs_.emplace_back(std::move(common)));
      return absl::OkStatus();
    }
    for (const cpu::Target& target : options_.targets) {
      Program& program = programs_.emplace_back(common);
      const Dump dump = dumps_.ForKernels(WithPrefix(prefix, options_.targets.size() == 1 ? "" : target.name));
      RETURN_IF_ERROR(cpu::AddKernels(module, target, dump, program));
      ListDispatches(module, program);
    }
    return absl::OkStatus();
  }

  absl::Status ShareWeights() {
    const auto dump_for = [&](const std::string& architecture) {
      return dumps_.ForKernels(WithPrefix("repack", architecture));
    };
    ASSIGN_OR_RETURN(repackers_, repack::ShareWeights(programs_, dump_for));
    return absl::OkStatus();
  }

  const ModuleOptions& options_;
  DumpFolder dumps_;
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> copies_;  // The programs' weights point into these.
  std::vector<Program> programs_;
  std::vector<Repacker> repackers_;
};

}  // namespace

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

std::string CpuFor(const std::string& cpu, const std::vector<std::string>& devices) {
  if (!cpu.empty()) return cpu;
  if (devices.size() > 1) return cpu::NamesForAnyMachine();
  return llvm::is_contained(devices, "metal") ? "apple-m2,apple-m1" : "native";
}

absl::Status CompileModule(mlir::ModuleOp module, const ArtifactContents& contents, const ModuleOptions& options) {
  // First, so that a place that cannot be written is reported before the work.
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(options.output));
  ASSIGN_OR_RETURN(DumpFolder dumps, DumpFolder::Open(options.dump_folder, options.first_dump));
  return Compilation(options, std::move(dumps)).Run(module, contents, *file);
}

}  // namespace gemcut
