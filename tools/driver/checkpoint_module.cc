#include "tools/driver/checkpoint_module.h"

#include "frontend/builder/graph.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/open/open.h"
#include "ir/dialect/attributes.h"
#include "models/models.h"
#include "models/registry.h"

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

std::vector<EntryKind> KindsFor(const Checkpoint& checkpoint) {
  if (checkpoint.config.embedding) return {EntryKind::Embed};
  if (checkpoint.assistant) return {EntryKind::Prefill, EntryKind::Decode, EntryKind::Draft};
  return {EntryKind::Prefill, EntryKind::Decode};
}

absl::StatusOr<mlir::func::FuncOp> Emit(mlir::ModuleOp module, EntryKind kind, const Checkpoint& checkpoint,
                                        mlir::Type kv_type) {
  if (kind == EntryKind::Draft) {
    return EmitDraftEntryPoint(module, models::ForAssistant(checkpoint.assistant->config.family), checkpoint, kv_type);
  }
  return EmitEntryPoint(module, kind, models::ForFamily(checkpoint.config.family), checkpoint, kv_type);
}

}  // namespace

std::unique_ptr<mlir::MLIRContext> MakeContext() {
  auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<ir::GemcutDialect, mlir::func::FuncDialect>();
  return context;
}

absl::StatusOr<Checkpoint> OpenModel(const std::string& path, const std::string& assistant, WeightValues values) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(path, models::Registry(), values));
  if (checkpoint.config.draft) return AssistantAlone(checkpoint.name, checkpoint.family->title);
  if (!assistant.empty()) RETURN_IF_ERROR(AttachAssistant(assistant, models::Registry(), checkpoint));
  return checkpoint;
}

void FitToModel(passes::Profile& profile, const Checkpoint& checkpoint) {
  const auto kinds = KindsFor(checkpoint);
  std::erase_if(profile.entries, [&](const auto& entry) { return !llvm::is_contained(kinds, KindNamed(entry.first)); });
}

absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> EmitModule(mlir::MLIRContext& context, const Checkpoint& checkpoint,
                                                             const passes::Profile& profile,
                                                             const std::string& quantize) {
  mlir::Builder builder(&context);
  mlir::OwningOpRef<mlir::ModuleOp> made = mlir::ModuleOp::create(builder.getUnknownLoc());
  mlir::ModuleOp module = *made;
  module->setAttr(ir::kFingerprintAttr, builder.getStringAttr(checkpoint.fingerprint));
  module->setAttr(ir::kProfileAttr, builder.getStringAttr(profile.name));
  if (!quantize.empty()) module->setAttr(ir::kQuantizeAttr, builder.getStringAttr(quantize));
  const mlir::Type kv_type = CacheElementTypes(builder).at(profile.kv);
  for (const EntryKind kind : KindsFor(checkpoint)) {
    const passes::EntryProfile& entry = profile.entries.at(KindName(kind));
    ASSIGN_OR_RETURN(const mlir::func::FuncOp function, Emit(module, kind, checkpoint, kv_type));
    function->setAttr(ir::kActivationsAttr, builder.getStringAttr(entry.activations));
    function->setAttr(ir::kFusionsAttr, builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(entry.fusions)));
  }
  return made;
}

passes::Profile ProfileOf(mlir::ModuleOp module) {
  passes::Profile profile = {.name = TextOf(module->getAttr(ir::kProfileAttr), "custom"), .kv = "f16"};
  const auto kv_types = CacheElementTypes(mlir::Builder(module));
  for (mlir::func::FuncOp function : ir::EntryPoints(module)) {
    passes::EntryProfile& entry = profile.entries[KindName(ir::KindOf(function))];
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
