#include "tools/driver/graph_model.h"

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/open/open.h"
#include "ir/dialect/attributes.h"
#include "mlir/Support/DebugStringHelper.h"
#include "runtime/artifact/adapter.h"
#include "runtime/devices/device_list.h"
#include "tools/driver/graph_safety.h"
#include "tools/quantize/sites.h"

namespace gemcut {
namespace {

// A cache's type may differ, as its elements depend on the profile.
absl::Status CheckInterface(const ParsedGraph& graph, mlir::func::FuncOp entry, mlir::func::FuncOp model) {
  const std::string name = entry.getName().str();
  if (!ir::FindInput(entry, kSoftTokensInput) != !ir::FindInput(model, kSoftTokensInput)) {
    return graph.ErrorAt(entry, "only one of @", name,
                         " and the model takes soft tokens; give the same --text-only or --mmproj as for the dump");
  }
  for (const std::string_view attribute : {ir::kKindAttr, ir::kInputsAttr, ir::kOutputsAttr, ir::kCachesAttr}) {
    if (entry->getAttr(attribute) == model->getAttr(attribute)) continue;
    return graph.ErrorAt(entry, "@", name, " does not declare what the model does; give it ", attribute, " = ",
                         mlir::debugString(model->getAttr(attribute)), ", or dump it again");
  }
  const size_t caches = ir::CachesOf(model).size();
  if (entry.getArgumentTypes().drop_back(caches) == model.getArgumentTypes().drop_back(caches) &&
      entry.getResultTypes().drop_back(caches) == model.getResultTypes().drop_back(caches)) {
    return absl::OkStatus();
  }
  return graph.ErrorAt(entry, "@", name,
                       " has other types than the model's; leave its arguments and results as they were");
}

absl::Status CheckEntryPoints(const ParsedGraph& graph, const Checkpoint& checkpoint) {
  mlir::ModuleOp module = *graph.module;
  passes::Profile profile = *passes::BuiltInProfile("default");
  FitToModel(profile, checkpoint);
  ASSIGN_OR_RETURN(const auto emitted, EmitModule(*module.getContext(), checkpoint, profile, ""));
  mlir::ModuleOp model = *emitted;
  const auto mismatch = [&](mlir::func::FuncOp odd) {
    if (ir::KindOf(odd) == EntryKind::Draft)
      return Invalid(graph.name, " was dumped with another --draft; give the same one, or none if it had none");
    return Invalid("the entry points of ", graph.name, " are not the model's, as only one of them has @",
                   odd.getName().str(), "; leave their names as they were");
  };
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    auto own = model.lookupSymbol<mlir::func::FuncOp>(entry.getName());
    RETURN_IF_ERROR(own ? CheckInterface(graph, entry, own) : mismatch(entry));
  }
  for (mlir::func::FuncOp own : ir::EntryPoints(model)) {
    auto entry = module.lookupSymbol<mlir::func::FuncOp>(own.getName());
    if (!entry || !entry.isPublic()) return mismatch(own);
  }
  return absl::OkStatus();
}

bool IsPlainGenerator(mlir::func::FuncOp entry, mlir::func::FuncOp first) {
  const ir::Declaration declared = ir::DeclarationOf(entry);
  const std::vector<std::string> inputs = {kTokensInput, kPositionsInput, kSequencesInput, kWantedInput};
  const auto index = mlir::RankedTensorType::get({mlir::ShapedType::kDynamic}, mlir::Builder(entry).getI32Type());
  const std::array<mlir::Type, 4> types = {index, index, index, ir::WantedOnly(index)};
  return IsSampled(declared.kind) && entry.getName() == llvm::StringRef(KindName(declared.kind)) &&
         declared.inputs == inputs && declared.outputs == std::vector<std::string>{kLogitsOutput} &&
         declared.caches == ir::DeclarationOf(first).caches && entry.getFunctionType() == first.getFunctionType() &&
         llvm::equal(entry.getArgumentTypes().take_front(4), types);
}

// For a checkpoint that no family has read.
absl::Status TakeSizesFrom(const ParsedGraph& graph, Checkpoint& checkpoint) {
  mlir::ModuleOp module = *graph.module;
  std::vector<mlir::func::FuncOp> entries = ir::EntryPoints(module);
  const auto is_plain = [&](mlir::func::FuncOp entry) {
    return ir::IsDeclared(entry) && IsPlainGenerator(entry, entries.front());
  };
  if (entries.size() != 2 || !llvm::all_of(entries, is_plain) || !quantize::CalibratedWeights(module).empty()) {
    return Invalid("gemcut does not know the type of ", checkpoint.path, ", so ", graph.name,
                   " must have only @prefill and @decode, of one type, from tokens to logits; start from a dump with "
                   "--text-only, and with no --draft, adapter or calibration");
  }
  ModelConfig& config = checkpoint.config;
  if (config.hidden_size == 0 || config.context_length == 0) {
    return Invalid(checkpoint.path, " does not give the model's width and context; add ",
                   checkpoint.gguf ? "embedding_length and context_length to its metadata"
                                   : "hidden_size and max_position_embeddings to its config");
  }
  config.vocab_size = ir::RowElements(entries.front().getResultTypes().front());
  int64_t layers = 1;
  module.walk(
      [&](mlir::Operation* op) { layers = std::max(layers, std::min(ir::LayerOf(op).value_or(0), kMaxLayers) + 1); });
  config.layers.resize(layers);
  std::erase_if(checkpoint.generation.stop_ids, [&](int64_t id) { return id >= config.vocab_size; });
  std::erase_if(checkpoint.generation.suppressed_ids, [&](int64_t id) { return id >= config.vocab_size; });
  return absl::OkStatus();
}

// The tensor of that name in the file, as the family reads it. Null if the family leaves it out or cuts it up.
const StoredTensor* FindBySource(const Checkpoint& checkpoint, ir::WeightOp weight) {
  const std::string_view name = weight.getSymName(), source = weight.getSource();
  const auto own = checkpoint.tensors.find(name);
  if (own != checkpoint.tensors.end() && own->second.source_name == source) return &own->second;
  std::vector<const StoredTensor*> found;
  for (const auto& [key, tensor] : checkpoint.tensors) {
    if (tensor.source_name == source && key.starts_with(kAssistantModule) == name.starts_with(kAssistantModule))
      found.push_back(&tensor);
  }
  return found.size() == 1 ? found.front() : nullptr;
}

absl::Status CheckType(const ParsedGraph& graph, ir::WeightOp weight, const StoredTensor& tensor) {
  const ir::MatrixType type = weight.getType();
  const std::vector<int64_t> shape = tensor.shape.empty() ? std::vector<int64_t>{1} : tensor.shape;
  if (&type.getEncoding() == tensor.encoding && type.getColumns() == shape.back() && !type.isPacked() &&
      type.getRows() <= tensor.RowCount() && type.getExperts() <= tensor.RowCount() &&
      type.getAllRows() == tensor.RowCount()) {
    return absl::OkStatus();
  }
  return graph.ErrorAt(weight, Quoted(tensor.source_name), " is declared as ", mlir::debugString(type),
                       "; give it the checkpoint's type, !gemcut.matrix<", shape.size() == 1 ? "1x" : "",
                       absl::StrJoin(shape, "x"), ", ", tensor.encoding->name, ">");
}

absl::Status BindWeights(const ParsedGraph& graph, Checkpoint& checkpoint) {
  std::optional<Checkpoint> as_stored;
  std::map<std::string, StoredTensor> bound;
  for (auto weight : graph.module.get().getOps<ir::WeightOp>()) {
    if (quantize::IsCalibrated(weight)) continue;  // Those are checked when they are made again.
    const StoredTensor* tensor = FindBySource(checkpoint, weight);
    if (tensor == nullptr && checkpoint.family != nullptr && !checkpoint.random_weights) {
      if (!as_stored) {
        ASSIGN_OR_RETURN(as_stored,
                         OpenTensors(weight.getSymName().starts_with(kAssistantModule) && checkpoint.assistant
                                         ? checkpoint.assistant->path
                                         : checkpoint.path));
        llvm::append_range(checkpoint.files, as_stored->files);
      }
      const auto found = as_stored->tensors.find(std::string_view(weight.getSource()));
      if (found != as_stored->tensors.end()) tensor = &found->second;
    }
    if (tensor == nullptr) {
      return graph.ErrorAt(weight, "a weight is from ", Quoted(weight.getSource()), ", which ", checkpoint.path,
                           " lacks, or has in a type that gemcut cannot read; name one of its tensors");
    }
    RETURN_IF_ERROR(CheckType(graph, weight, *tensor));
    bound[weight.getSymName().str()] = *tensor;
  }
  for (auto& [name, tensor] : bound) checkpoint.tensors[name] = std::move(tensor);
  return absl::OkStatus();
}

absl::StatusOr<Checkpoint> OpenAnyModel(const ParsedGraph& graph, const ModelFiles& files) {
  const auto fingerprint = graph.module.get()->getAttrOfType<mlir::StringAttr>(ir::kFingerprintAttr);
  absl::StatusOr<Checkpoint> known = OpenModel(files);
  if (known.ok()) {
    if (fingerprint && fingerprint.str() != known->fingerprint) {
      return Invalid(graph.name, " is of another checkpoint than ", known->path,
                     "; name the one that it was dumped from, or delete its gemcut.fingerprint");
    }
    RETURN_IF_ERROR(CheckEntryPoints(graph, *known));
    return known;
  }
  const bool needs_family = !files.assistant.empty() || !files.mmproj.empty() || !files.adapter.empty() ||
                            files.adapter_rank != 0 || files.values == WeightValues::kRandom;
  if (needs_family) return known;
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenTensors(files.checkpoint));
  if (fingerprint)
    return Invalid(CauseOf(known.status()), "; to run the graph on its tensors, delete gemcut.fingerprint from ",
                   graph.name);
  RETURN_IF_ERROR(TakeSizesFrom(graph, checkpoint));
  return checkpoint;
}

}  // namespace

absl::StatusOr<Checkpoint> OpenModelFor(const ParsedGraph& graph, const ModelFiles& files) {
  ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenAnyModel(graph, files));
  RETURN_IF_ERROR(BindWeights(graph, checkpoint));
  RETURN_IF_ERROR(CheckSafe(graph, checkpoint.config, files.adapter_rank == 0 ? 1 : kAdapterSlots));
  return checkpoint;
}

}  // namespace gemcut
