#include "tools/driver/resume.h"

#include "ir/dialect/attributes.h"
#include "mlir/Support/DebugStringHelper.h"
#include "tools/driver/checkpoint_module.h"
#include "tools/driver/graph_text.h"
#include "tools/driver/run_passes.h"
#include "tools/quantize/sites.h"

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
  const auto place = [](std::string_view name) {
    const auto all = passes::Pipeline();
    return name == kFrontendStage ? -1 : std::ranges::find(all, name, &passes::GraphPass::name) - all.begin();
  };
  if (stage == kKernelsStage) return Invalid("its ", ir::kStageAttr, " is past the graph; name the last pass that ran");
  if (module->hasAttr(ir::kGpuAttr) && place(stage) < place("place-ops") && !HasLayers(module)) {
    return Invalid("no op has a ", ir::kLayerAttr,
                   ", which placement on a GPU needs; dump it again, and repeat any edits");
  }
  if (place(last_stage) >= place(stage)) return absl::OkStatus();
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

// A cache's type may differ, as its elements depend on the profile.
absl::Status CheckInterface(mlir::func::FuncOp entry, mlir::func::FuncOp model) {
  const std::string name = entry.getName().str();
  if (!ir::FindInput(entry, kSoftTokensInput) != !ir::FindInput(model, kSoftTokensInput)) {
    return Invalid(
        "only one of it and the model takes soft tokens; give the same --text-only or --mmproj as for the dump");
  }
  for (const std::string_view attribute : {ir::kKindAttr, ir::kInputsAttr, ir::kOutputsAttr, ir::kCachesAttr}) {
    if (entry->getAttr(attribute) == model->getAttr(attribute)) continue;
    return Invalid("@", name, " does not declare what the model does; give it ", attribute, " = ",
                   mlir::debugString(model->getAttr(attribute)), ", or dump it again");
  }
  const size_t caches = ir::CachesOf(model).size();
  if (entry.getArgumentTypes().drop_back(caches) == model.getArgumentTypes().drop_back(caches) &&
      entry.getResultTypes().drop_back(caches) == model.getResultTypes().drop_back(caches)) {
    return absl::OkStatus();
  }
  return Invalid("@", name, " has other types than the model's; leave its arguments and results as they were");
}

absl::Status CheckEntryPoints(mlir::ModuleOp module, mlir::ModuleOp model) {
  const auto mismatch = [](mlir::func::FuncOp odd) {
    if (ir::KindOf(odd) == EntryKind::Draft)
      return Invalid("it was dumped with another --draft; give the same one, or none if it had none");
    return Invalid("its entry points are not the model's, as only one of them has @", odd.getName().str(),
                   "; leave their names as they were");
  };
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    auto own = model.lookupSymbol<mlir::func::FuncOp>(entry.getName());
    RETURN_IF_ERROR(own ? CheckInterface(entry, own) : mismatch(entry));
  }
  for (mlir::func::FuncOp own : ir::EntryPoints(model)) {
    auto entry = module.lookupSymbol<mlir::func::FuncOp>(own.getName());
    if (!entry || !entry.isPublic()) return mismatch(own);
  }
  return absl::OkStatus();
}

absl::Status CheckSuits(mlir::ModuleOp module, const Checkpoint& checkpoint) {
  ASSIGN_OR_RETURN(const std::string fingerprint, Recorded(module, ir::kFingerprintAttr));
  if (fingerprint != checkpoint.fingerprint) {
    return Invalid("it is of another checkpoint than ", checkpoint.path, "; name the one that it was dumped from");
  }
  passes::Profile profile = *passes::BuiltInProfile("default");
  FitToModel(profile, checkpoint);
  ASSIGN_OR_RETURN(const auto fresh, EmitModule(*module.getContext(), checkpoint, profile, ""));
  RETURN_IF_ERROR(CheckEntryPoints(module, *fresh));

  const mlir::SymbolTable symbols(*fresh);
  for (auto weight : module.getOps<ir::WeightOp>()) {
    if (quantize::IsCalibrated(weight)) continue;  // Those are checked when they are made again.
    auto own = symbols.lookup<ir::WeightOp>(weight.getSymName());
    if (own && own.getType() == weight.getType()) continue;
    return Invalid("it declares the weight ", weight.getSymName().str(), ", which the checkpoint ",
                   own ? "has as " + mlir::debugString(own.getType()) : "lacks",
                   "; leave the declarations as they were");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> Resume(mlir::MLIRContext& context, const std::filesystem::path& dump,
                                                         const Checkpoint& checkpoint, ModuleOptions& options) {
  ASSIGN_OR_RETURN(auto module, ParseGraph(dump, context));
  absl::Status status = CheckStages(*module, options.last_stage);
  if (status.ok()) status = ReadTarget(*module, options);
  if (status.ok()) status = CheckSuits(*module, checkpoint);
  if (status.ok()) return module;
  return Invalid("cannot compile from ", dump, ": ", status.message());
}

}  // namespace gemcut
