#include "tools/driver/resume.h"

#include "absl/strings/str_join.h"
#include "ir/dialect/attributes.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/driver/quantization.h"
#include "tools/driver/run_passes.h"
#include "tools/driver/stages_done.h"
#include "tools/placement/profile_choice.h"

namespace gemcut {
namespace {

absl::StatusOr<std::string> Recorded(mlir::ModuleOp module, std::string_view attribute) {
  if (const auto text = module->getAttrOfType<mlir::StringAttr>(attribute)) return text.str();
  return Invalid("its module has no ", attribute, "; name a graph that --dump-ir or --compile-to wrote");
}

bool HasLayers(mlir::ModuleOp module) {
  const auto stop_at_layer = [](mlir::Operation* op) {
    return ir::LayerOf(op) ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return module.walk(stop_at_layer).wasInterrupted();
}

absl::Status CheckStages(mlir::ModuleOp module, const std::string& last_stage) {
  ASSIGN_OR_RETURN(const std::string stage, Recorded(module, ir::kStageAttr));
  RETURN_IF_ERROR(CheckStageName(stage));
  if (stage == kKernelsStage) return Invalid("its ", ir::kStageAttr, " is past the graph; name the last pass that ran");
  if (last_stage == stage || !HasRun(module, last_stage)) return absl::OkStatus();
  return Invalid("it is from after ", stage, ", which is past ", last_stage, "; give --compile-to a later stage");
}

// As RecordTarget wrote it: "avx2,avx512", "vulkan" or "vulkan+avx2".
absl::Status ReadTarget(mlir::ModuleOp module, ModuleOptions& options) {
  ASSIGN_OR_RETURN(const std::string target, Recorded(module, ir::kTargetAttr));
  const auto [gpu, cpus] = llvm::StringRef(target).split('+');
  const bool has_gpu = gpu == "vulkan" || gpu == "metal";
  const auto share = module->getAttrOfType<mlir::DictionaryAttr>(ir::kGpuAttr);
  if (has_gpu != static_cast<bool>(share)) {
    return Invalid("its ", ir::kTargetAttr, " and ", ir::kGpuAttr,
                   " disagree; dump it again for the --device that you want");
  }
  options.devices = {has_gpu ? gpu.str() : "cpu"};
  ASSIGN_OR_RETURN(options.targets, cpu::FindTargets(CpuFor(has_gpu ? cpus.str() : target, options.devices)));
  if (!has_gpu) return absl::OkStatus();
  const auto layers = share.getAs<mlir::IntegerAttr>(ir::kGpuLayersKey);
  const auto expert_layers = share.getAs<mlir::IntegerAttr>(ir::kGpuExpertLayersKey);
  if (layers && expert_layers) options.gpu_share = {layers.getInt(), expert_layers.getInt()};
  return absl::OkStatus();
}

absl::Status TooLateFor(std::string_view flag, mlir::ModuleOp module, std::string_view pass) {
  return Invalid("it is from after ", StageOf(module), ", so ", flag,
                 " cannot apply; leave that out, or use a dump from before ", pass);
}

absl::Status ChangeDevices(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
                           ModuleOptions& options) {
  const bool moves =
      request.has_own_devices && (request.devices != options.devices || request.devices.front() != "cpu");
  if (moves) {
    if (HasRun(module, "place-ops")) return TooLateFor("--device", module, "place-ops");
    module->removeAttr(ir::kGpuAttr);
    options.devices = request.devices;
    options.gpu_share = GpuShareOf(request, checkpoint);
  }
  if (moves || !request.cpu.empty()) {
    ASSIGN_OR_RETURN(options.targets, cpu::FindTargets(CpuFor(request.cpu, options.devices)));
  }
  if (options.devices == std::vector<std::string>{"cpu"} || HasRun(module, "place-ops") || HasLayers(module))
    return absl::OkStatus();
  return Invalid("no op has a ", ir::kLayerAttr,
                 ", which placement on a GPU needs; dump it again, and repeat any edits");
}

// The graph's ops stay as they are, so a switch whose pass has run keeps its setting.
absl::Status ChangeProfile(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
                           const CompileListener& listener) {
  if (request.profile.empty() && request.kv.empty()) return absl::OkStatus();
  if (HasRun(module, "place-ops"))
    return TooLateFor(request.profile.empty() ? "--kv" : "--profile", module, "place-ops");
  const passes::Profile before = ProfileOf(module);
  passes::Profile profile = before;
  if (!request.profile.empty()) {
    ASSIGN_OR_RETURN(profile, ChooseProfile(request.profile, "", checkpoint.config));
  }
  if (!request.kv.empty()) profile.kv = request.kv;
  std::set<std::string> kept;
  for (const auto& [kind, earlier] : before.entries) {
    std::set<std::string>& fusions = profile.entries.at(kind).fusions;
    for (const std::string_view fusion : passes::kFusions) {
      const std::string name(fusion);
      if (!IsFusionSettled(module, name) || fusions.contains(name) == earlier.fusions.contains(name)) continue;
      if (fusions.erase(name) == 0) fusions.insert(name);
      kept.insert("fuse_" + name);
    }
  }
  if (!kept.empty()) {
    listener.note(Cat("the graph is from after ", StageOf(module), ", so it keeps its own ",
                      absl::StrJoin(kept, " and "), ". A dump of the frontend takes the whole profile."));
  }
  ApplyProfile(profile, module);
  return absl::OkStatus();
}

absl::Status ChangeMix(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
                       const CompileListener& listener) {
  if (Calibrates(request)) {
    return Invalid(
        "calibration needs the model's own graph; give --quantize a type such as q4_k_m, or edit a dump "
        "that was made with that calibration");
  }
  if (request.quantize.empty()) return absl::OkStatus();
  if (HasRun(module, "quantize-weights")) return TooLateFor("--quantize", module, "quantize-weights");
  if (module->hasAttr(ir::kCalibrationAttr)) return Invalid("it is calibrated already; leave out --quantize");
  RETURN_IF_ERROR(CheckQuantization(request, checkpoint));
  RecordMix(module, request, checkpoint, listener);
  return absl::OkStatus();
}

}  // namespace

absl::Status Resume(mlir::ModuleOp module, const CompileRequest& request, const Checkpoint& checkpoint,
                    const CompileListener& listener, ModuleOptions& options) {
  absl::Status status = CheckStages(module, options.last_stage);
  if (status.ok()) status = ReadTarget(module, options);
  if (status.ok()) status = ChangeDevices(module, request, checkpoint, options);
  if (status.ok()) status = ChangeProfile(module, request, checkpoint, listener);
  if (status.ok()) status = ChangeMix(module, request, checkpoint, listener);
  if (status.ok()) return status;
  return Invalid("cannot compile from ", request.first_dump, ": ", status.message());
}

}  // namespace gemcut
