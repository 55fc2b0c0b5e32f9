#include "tools/driver/checkpoint_module.h"

#include "frontend/adapters/fit.h"
#include "frontend/builder/graph.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/towers.h"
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
  if (checkpoint.config.tower) return {EntryKind::Tower};
  if (checkpoint.config.embedding) return {EntryKind::Embed};
  if (checkpoint.assistant) return {EntryKind::Prefill, EntryKind::Decode, EntryKind::Draft};
  return {EntryKind::Prefill, EntryKind::Decode};
}

absl::Status Emit(mlir::ModuleOp module, EntryKind kind, const Checkpoint& checkpoint, mlir::Type kv_type) {
  const std::string& family = checkpoint.config.family;
  if (kind == EntryKind::Draft) {
    return EmitDraftEntryPoint(module, models::ForAssistant(checkpoint.assistant->config.family), checkpoint, kv_type)
        .status();
  }
  if (kind != EntryKind::Tower)
    return EmitEntryPoint(module, kind, models::ForFamily(family), checkpoint, kv_type).status();
  for (const TowerStage& stage : models::ForTower(family)) {
    RETURN_IF_ERROR(EmitTowerEntryPoint(module, stage, checkpoint, kv_type).status());
  }
  return absl::OkStatus();
}

// Only emitting a tower shows whether its tensors suit its config. The model goes without one that fails, unless the
// user named its file.
absl::Status AttachWorkingTowers(const std::string& mmproj, Checkpoint& model) {
  RETURN_IF_ERROR(AttachTowers(mmproj, models::Registry(), model));
  for (Checkpoint& tower : std::exchange(model.towers, {})) {
    const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
    mlir::Builder builder(context.get());
    const mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(builder.getUnknownLoc());
    const absl::Status status = Emit(*module, EntryKind::Tower, tower, builder.getF32Type());
    if (!mmproj.empty()) RETURN_IF_ERROR(status);
    if (status.ok()) {
      model.towers.push_back(std::move(tower));
    } else {
      NoteLostTower(status, model);
    }
  }
  if (model.towers.empty()) model.config.soft_tokens.reset();
  return absl::OkStatus();
}

}  // namespace

std::unique_ptr<mlir::MLIRContext> MakeContext() {
  auto context = std::make_unique<mlir::MLIRContext>(mlir::MLIRContext::Threading::DISABLED);
  context->loadDialect<ir::GemcutDialect, mlir::func::FuncDialect>();
  return context;
}

absl::StatusOr<Checkpoint> OpenModel(const ModelFiles& files) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpoint(files.checkpoint, models::Registry(), files.values));
  if (checkpoint.config.draft) return AssistantAlone(checkpoint.name, checkpoint.family->title);
  if (files.adapter_rank != 0) AddAdapterSlots(files.adapter_rank, checkpoint);
  if (!files.adapter.empty()) RETURN_IF_ERROR(AttachAdapter(files.adapter, checkpoint));
  if (!files.assistant.empty()) RETURN_IF_ERROR(AttachAssistant(files.assistant, models::Registry(), checkpoint));
  if (files.text_only) {
    checkpoint.why_no_towers = "it was compiled with --text-only; leave that out for images or audio";
  } else {
    RETURN_IF_ERROR(AttachWorkingTowers(files.mmproj, checkpoint));
  }
  return checkpoint;
}

absl::StatusOr<const Checkpoint*> TowerOf(const Checkpoint& model, const std::string& name) {
  for (const Checkpoint& tower : model.towers) {
    if (TowerName(tower.config.tower.value().processing.modality) == name) return &tower;
  }
  return Invalid(model.name, " has no ", name, " tower",
                 model.why_no_towers.empty() ? "; leave out --tower" : Cat(": ", model.why_no_towers));
}

void FitToModel(passes::Profile& profile, const Checkpoint& checkpoint) {
  // Stored scores would take memory in the square of the patches. The cache holds one layer, so 8 bits would save
  // little.
  if (const auto prefill = profile.entries.find(KindName(EntryKind::Prefill));
      checkpoint.config.tower && prefill != profile.entries.end()) {
    passes::EntryProfile& entry = profile.entries[KindName(EntryKind::Tower)] = prefill->second;
    entry.fusions.emplace("attention");
    if (profile.kv != "f32") profile.kv = "f16";
  }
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
  if (!quantize.empty()) module->setAttr(ir::kQuantizeAttr, builder.getStringAttr(quantize));
  const mlir::Type kv_type = CacheElementTypes(builder).at(profile.kv);
  for (const EntryKind kind : KindsFor(checkpoint)) RETURN_IF_ERROR(Emit(module, kind, checkpoint, kv_type));
  ApplyProfile(profile, module);
  return made;
}

void ApplyProfile(const passes::Profile& profile, mlir::ModuleOp module) {
  mlir::Builder builder(module);
  module->setAttr(ir::kProfileAttr, builder.getStringAttr(profile.name));
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](ir::CacheType cache) -> mlir::Type {
    return builder.getType<ir::CacheType>(cache.getHeads(), cache.getHeadDim(),
                                          CacheElementTypes(builder).at(profile.kv), cache.getWindow());
  });
  if (ProfileOf(module).kv != profile.kv)
    replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/true, /*replaceLocs=*/false, /*replaceTypes=*/true);
  for (const mlir::func::FuncOp function : ir::EntryPoints(module)) {
    const passes::EntryProfile& entry = profile.entries.at(KindName(ir::KindOf(function)));
    function->setAttr(ir::kActivationsAttr, builder.getStringAttr(entry.activations));
    function->setAttr(ir::kFusionsAttr, builder.getStrArrayAttr(llvm::to_vector_of<llvm::StringRef>(entry.fusions)));
  }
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

schema::ModelT DescribeModel(const Checkpoint& checkpoint) {
  schema::ModelT model;
  model.name = checkpoint.name;
  model.family = checkpoint.config.family;
  model.fingerprint = checkpoint.fingerprint;
  model.layers = checkpoint.config.layers.size();
  model.hidden_size = checkpoint.config.hidden_size;
  model.vocab_size = checkpoint.config.vocab_size;
  model.context_length = checkpoint.config.context_length;
  return model;
}

WeightSource WeightsOf(const Checkpoint& checkpoint) {
  return [&checkpoint](std::string_view name, int64_t first, int64_t count, std::vector<std::byte>& buffer) {
    return checkpoint.tensors.find(name)->second.Rows(first, count, buffer);
  };
}

}  // namespace gemcut
