#include "tools/driver/checkpoint_module.h"

#include "frontend/open/open.h"
#include "models/registry.h"
#include "frontend/builder/graph.h"
#include "frontend/checkpoint/errors.h"
#include "ir/dialect/attributes.h"
#include "models/models.h"

namespace gemcut {
namespace {

std::map<std::string, mlir::Type> CacheElementTypes(mlir::Builder builder) {
  return {{"f32", builder.getF32Type()},
          {"f16", builder.getF16Type()},
          {"int8", builder.getI8Type()},
          {"fp8", builder.getType<mlir::Float8E4M3FNType>()}};
}

std::string TextOf(mlir::Attribute attribute, const char* if_absent) {
  const auto text = mlir::dyn_cast_if_present<mlir::StringAttr>(attribute);
  return text ? text.str() : if_absent;
}

}  // namespace

std::unique_ptr<mlir::MLIRContext> MakeContext() {
  auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<ir::GemcutDialect, mlir::func::FuncDialect>();
  return context;
}

absl::StatusOr<Checkpoint> OpenModel(const std::string& path, const std::string& assistant, WeightValues values) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(path, models::Registry(), values));
  if (checkpoint.config.draft) return AssistantAlone(checkpoint.name);
  if (!assistant.empty()) RETURN_IF_ERROR(AttachAssistant(assistant, models::Registry(), checkpoint));
  return checkpoint;
}

void FitToModel(passes::Profile& profile, const Checkpoint& checkpoint) {
  const bool is_encoder = checkpoint.config.embedding.has_value();
  std::erase_if(profile.entries, [&](const auto& entry) { return (entry.first == "embed") != is_encoder; });
  if (!checkpoint.assistant) profile.entries.erase("draft");
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> EmitModule(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                                             const passes::Profile& profile,
                                                             const std::string& quantize) {
  ModelFunction* model = models::ForFamily(checkpoint.config.family);
  mlir::Builder builder(&context);
  mlir::OwningOpRef<mlir::ModuleOp> made = mlir::ModuleOp::create(builder.getUnknownLoc());
  mlir::ModuleOp module = *made;
  module->setAttr(ir::kFingerprintAttr, builder.getStringAttr(checkpoint.fingerprint));
  module->setAttr(ir::kProfileAttr, builder.getStringAttr(profile.name));
  if (!quantize.empty()) module->setAttr(ir::kQuantizeAttr, builder.getStringAttr(quantize));
  const mlir::Type kv_type = CacheElementTypes(builder).at(profile.kv);
  for (const std::string name : {"prefill", "decode", "draft", "embed"}) {
    if (!profile.entries.contains(name)) continue;
    const passes::EntryProfile& entry = profile.entries.at(name);
    RETURN_IF_ERROR(name == "draft" ? EmitDraftEntryPoint(module, name, models::ForAssistant(checkpoint.assistant->config.family), checkpoint, kv_type)
                                    : EmitEntryPoint(module, name, model, checkpoint, kv_type));
    mlir::Operation* function = module.lookupSymbol(name);
    function->setAttr(ir::kActivationsAttr, builder.getStringAttr(entry.activations));
    function->setAttr(ir::kFusionsAttr, builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(entry.fusions)));
  }
  return made;
}

passes::Profile ProfileOf(mlir::ModuleOp module) {
  passes::Profile profile = {.name = TextOf(module->getAttr(ir::kProfileAttr), "custom"), .kv = "f16"};
  const auto kv_types = CacheElementTypes(mlir::Builder(module));
  for (mlir::func::FuncOp function : ir::EntryPoints(module)) {
    passes::EntryProfile& entry = profile.entries[function.getName().str()];
    entry.activations = TextOf(function->getAttr(ir::kActivationsAttr), "int8");
    const auto allowed = function->getAttrOfType<mlir::ArrayAttr>(ir::kFusionsAttr);
    for (const std::string_view fusion : passes::kFusions) {
      const auto name = mlir::StringAttr::get(module.getContext(), fusion);
      if (!allowed || llvm::is_contained(allowed, name)) entry.fusions.emplace(fusion);
    }
    for (const mlir::Value cache : ir::CachesOf(function).take_front()) {
      const mlir::Type element = mlir::cast<ir::CacheType>(cache.getType()).getElementType();
      profile.kv = llvm::find_if(kv_types, [&](const auto& kind) { return kind.second == element; })->first;
    }
  }
  return profile;
}

WeightSource WeightsOf(const Checkpoint& checkpoint) {
  return [&checkpoint](std::string_view name, int64_t first, int64_t count, std::vector<std::byte>& buffer) {
    return checkpoint.tensors.find(name)->second.Rows(first, count, buffer);
  };
}

}  // namespace gemcut
