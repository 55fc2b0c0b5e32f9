#include "frontend/builder/graph.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "frontend/builder/emitter.h"
#include "ir/dialect/layer_names.h"
#include "runtime/platform/status.h"

namespace gemcut {
namespace {

Tensor Load(const Weights& tensor, mlir::Type type) {
  return Emitter(Weights{tensor.graph, std::string(ModuleOf(tensor.path)), tensor.layer})
      .Emit<ir::LoadOp>(type, tensor.path);
}

ir::MatrixType TypeOf(mlir::MLIRContext* context, const std::vector<int64_t>& shape, std::string_view encoding) {
  const auto from_end = [&](size_t axis, int64_t absent) {
    return axis < shape.size() ? shape.rbegin()[axis] : absent;
  };
  return ir::MatrixType::get(context, from_end(2, 0), from_end(1, 1), shape.back(), encoding, ir::Layout::kStored);
}

mlir::func::FuncOp AddFunction(mlir::ModuleOp module, std::string_view name) {
  auto at_end = mlir::OpBuilder::atBlockEnd(module.getBody());
  return mlir::func::FuncOp::create(at_end, module.getLoc(), name, at_end.getFunctionType({}, {}));
}

// Names each value after the module that computes it. Each of `outputs` is its module's result in transformers, and
// takes the module's name: "layer3.q". Any other value appends its op: "layer3.q.rope".
void NameValues(mlir::func::FuncOp entry, const llvm::DenseSet<mlir::Value>& outputs) {
  llvm::StringMap<int> counts;
  bool is_past_tied_head = false;
  for (mlir::Operation& op : entry.front().without_terminator()) {
    std::string module = ir::ShortName(ir::NameOf(op.getLoc()));
    if (module.ends_with("embed_tokens")) {
      is_past_tied_head |= mlir::isa<ir::LinearOp>(op);
      if (is_past_tied_head) module = "lm_head";
    }
    ir::Names names;
    for (const mlir::OpResult result : op.getResults()) {
      std::string kind = op.getName().stripDialect().str();
      if (mlir::isa<ir::RouteOp>(op)) kind = result.getResultNumber() == 0 ? "choices" : "shares";
      std::string name = outputs.contains(result) ? module : Cat(module, module.empty() ? "" : ".", kind);
      if (auto load = mlir::dyn_cast<ir::LoadOp>(op)) name = ir::ShortName(load.getWeight().str());
      const int count = ++counts[name];
      names.push_back(count == 1 ? name : Cat(name, "_", count));
    }
    op.setLoc(ir::Named(op.getLoc(), names));
  }
}

}  // namespace

absl::StatusOr<mlir::func::FuncOp> EmitEntryPoint(mlir::ModuleOp module, EntryKind kind, ModelFunction* model,
                                                  const Checkpoint& checkpoint, mlir::Type kv_type) {
  Graph graph(module, kind, checkpoint, checkpoint.config, kv_type);
  return graph.Finish(model({{&graph}, graph.input(kTokensInput)}, {&graph, ""}, checkpoint.config));
}

absl::StatusOr<mlir::func::FuncOp> EmitDraftEntryPoint(mlir::ModuleOp module, AssistantFunction* assistant,
                                                       const Checkpoint& checkpoint, mlir::Type kv_type) {
  const ModelConfig& config = checkpoint.assistant->config;
  Graph graph(module, EntryKind::Draft, checkpoint, config, kv_type);
  const Tensor states = graph.FloatInput(kStatesInput, checkpoint.config.hidden_size);
  graph.IndexInput(kRotaryPositionsInput);
  const Weights target = {&graph, ""};
  const Proposal proposal =
      assistant({{&graph}, graph.input(kTokensInput)}, states, target, target / kAssistantModule, config);
  graph.set_state(proposal.state);
  return graph.Finish(proposal.logits, proposal.tokens);
}

absl::StatusOr<mlir::func::FuncOp> EmitTowerEntryPoint(mlir::ModuleOp module, const TowerStage& stage,
                                                       const Checkpoint& checkpoint, mlir::Type kv_type) {
  const ModelConfig& config = checkpoint.config;
  Graph graph(module, EntryKind::Tower, checkpoint, config, kv_type);
  ASSIGN_OR_RETURN(mlir::func::FuncOp entry,
                   graph.Finish(stage.forward({{&graph}}, {&graph, ""}, config, config.tower.value())));
  entry.setName(stage.name);
  return entry;
}

Graph::Graph(mlir::ModuleOp module, EntryKind kind, const Checkpoint& checkpoint, const ModelConfig& config,
             mlir::Type kv_type)
    : function_(AddFunction(module, KindName(kind))),
      declaration_{.kind = kind},
      checkpoint_(checkpoint),
      config_(config),
      builder_(mlir::OpBuilder::atBlockEnd(function_.addEntryBlock())),
      symbols_(module) {
  if (!config.tower) IndexInput(kTokensInput);
  for (const char* name : {kPositionsInput, kSequencesInput}) IndexInput(name);
  mlir::Value wanted = ValueOf(IndexInput(kWantedInput));
  wanted.setType(ir::WantedOnly(wanted.getType()));
  if (config.tower && config.tower->processing.modality == schema::Modality::Audio) return;  // It needs no cache.
  for (const LayerConfig& layer : checkpoint.config.layers) cache_of_layer_.push_back(PlaceCache(layer, kv_type));
  if (!config.draft) return;
  const std::vector<size_t> of_target = std::exchange(cache_of_layer_, {});
  for (const LayerConfig& layer : config.layers) cache_of_layer_.push_back(of_target.at(layer.kv_source.value()));
}

Tensor Graph::Input(std::string_view name, std::optional<int64_t> width, mlir::Type elements) {
  if (llvm::is_contained(declaration_.inputs, name)) return input(name);
  constexpr int64_t kRows = mlir::ShapedType::kDynamic;
  const mlir::Type type =
      width ? mlir::RankedTensorType::get({kRows, *width}, elements) : mlir::RankedTensorType::get({kRows}, elements);
  declaration_.inputs.emplace_back(name);
  return Wrap(function_.front().insertArgument(declaration_.inputs.size() - 1, type, function_.getLoc()));
}

Tensor Graph::input(std::string_view name) {
  return Wrap(function_.getArgument(llvm::find(declaration_.inputs, name) - declaration_.inputs.begin()));
}

// An encoder or a tower keeps nothing from step to step, so its layers take turns in one cache of each type.
size_t Graph::PlaceCache(const LayerConfig& layer, mlir::Type kv_type) {
  if (layer.kv_source) return cache_of_layer_.at(*layer.kv_source);
  const auto type = builder_.getType<ir::CacheType>(layer.kv_heads, layer.head_dim, kv_type, layer.window);
  const auto twin = llvm::find_if(caches_, [&](Tensor cache) { return ValueOf(cache).getType() == type; });
  if ((config_.embedding || config_.tower) && twin != caches_.end()) return twin - caches_.begin();
  declaration_.caches.push_back(Cat("cache", caches_.size()));
  caches_.push_back(Wrap(function_.front().addArgument(type, function_.getLoc())));
  return caches_.size() - 1;
}

absl::StatusOr<mlir::func::FuncOp> Graph::Finish(Tensor output, std::optional<Tensor> tokens) {
  llvm::SmallVector<mlir::Value> results;
  const auto add_output = [&](const char* name, Tensor x) {
    const mlir::Type type = ValueOf(x).getType();
    if (!ir::IsWanted(type)) x = Emitter(x).Emit<ir::SelectRowsOp>(ir::WantedOnly(type), x, input(kWantedInput));
    declaration_.outputs.emplace_back(name);
    results.push_back(ValueOf(x));
  };
  add_output(config_.tower ? kSoftTokensOutput : config_.embedding ? kEmbeddingsOutput : kLogitsOutput, output);
  if (checkpoint_.assistant) add_output(kStatesOutput, state_.value());
  if (tokens) add_output(kTokensOutput, *tokens);
  llvm::append_range(results, llvm::map_range(caches_, ValueOf));
  auto last = mlir::func::ReturnOp::create(builder_, function_.getLoc(), results);
  function_.setType(builder_.getFunctionType(function_.front().getArgumentTypes(), last.getOperandTypes()));
  ir::Declare(function_, declaration_);
  NameValues(function_, module_outputs_);
  CheckScalesAreUsed();
  if (!status_.ok()) return status_;
  return function_;
}

Tensor Graph::ModuleOutput(Tensor x) {
  module_outputs_.insert(ValueOf(x));
  return x;
}

// Not every way to read a weight applies its scale.
void Graph::CheckScalesAreUsed() {
  for (const auto& [name, tensor] : checkpoint_.tensors) {
    if (!name.ends_with(".weight_scale") || symbols_.lookup(name) != nullptr) continue;
    if (symbols_.lookup(Cat(ModuleOf(name), ".weight")) == nullptr) continue;
    status_.Update(Invalid(OwnerOf(name).path, " has the scale ", tensor.source_name,
                           ", which gemcut cannot apply there; use a file of another type, such as Q8_0"));
  }
}

const Checkpoint& Graph::OwnerOf(std::string_view tensor) const {
  return tensor.starts_with(kAssistantModule) ? *checkpoint_.assistant : checkpoint_;
}

std::vector<int64_t> Graph::ShapeOf(const Weights& tensor) const {
  const auto found = checkpoint_.tensors.find(tensor.path);
  if (found == checkpoint_.tensors.end()) return {};
  return found->second.shape.empty() ? std::vector<int64_t>{1} : found->second.shape;
}

const StoredTensor* Graph::Find(const std::string& name, std::vector<int64_t> shape) {
  const auto found = checkpoint_.tensors.find(name);
  if (found == checkpoint_.tensors.end()) {
    status_.Update(Invalid(OwnerOf(name).path, " has no tensor for ", name, ", which a ", config().family,
                           " model with its config needs; download the checkpoint again, whole"));
    return nullptr;
  }
  const StoredTensor& tensor = found->second;
  if (tensor.transposed) std::ranges::reverse(shape);
  if (ShapeOf({this, name}) == shape) return &tensor;
  status_.Update(Invalid(OwnerOf(name).path, ": tensor ", tensor.source_name, " has shape [",
                         absl::StrJoin(tensor.shape, ", "), "], but the config implies [", absl::StrJoin(shape, ", "),
                         "]; check that the config and the weights come from the same model"));
  return nullptr;
}

ir::MatrixType Graph::Declare(const std::string& name, const std::vector<int64_t>& shape) {
  const StoredTensor* tensor = Find(name, shape);
  if (tensor == nullptr) return TypeOf(builder_.getContext(), shape, "f32");
  const ir::MatrixType type = TypeOf(builder_.getContext(), ShapeOf({this, name}), tensor->encoding->name);
  if (symbols_.lookup(name) == nullptr) {
    mlir::OpBuilder detached(builder_.getContext());
    symbols_.insert(ir::WeightOp::create(detached, detached.getUnknownLoc(), name, tensor->source_name, type),
                    function_->getIterator());
  }
  return type;
}

Tensor Graph::LoadVector(const Weights& tensor, const std::vector<int64_t>& shape) {
  const ir::MatrixType type = Declare(tensor.path, shape);
  return Load(tensor, VectorType(type.getRows() * type.getColumns()));
}

Tensor Graph::LoadColumn(const Weights& tensor, int64_t size) {
  const Tensor row = LoadMatrix(tensor, {size});
  const auto type = mlir::cast<ir::MatrixType>(ValueOf(row).getType());
  if (type.getEncoding().quantized()) {
    status_.Update(Invalid(checkpoint_.path, " has ", tensor.path, " quantized; use a file that keeps it in floats"));
    return Emitter(row).Emit<ir::LoadOp>(type.withEncoding("f32").withSizes(size, 1), tensor.path);
  }
  return Emitter(row).Emit<ir::TransposeOp>(type.withSizes(size, 1), row);
}

Tensor Graph::LoadMatrix(const Weights& tensor, const std::vector<int64_t>& shape) {
  const ir::MatrixType type = Declare(tensor.path, shape);
  const Tensor stored = Load(tensor, type);
  const StoredTensor* found = Find(tensor.path, shape);
  if (found == nullptr || !found->transposed) return stored;
  return Emitter(stored).Emit<ir::TransposeOp>(type.withSizes(shape[0], shape[1]), stored);
}

std::optional<float> Graph::ReadNumber(const Weights& tensor) {
  const std::vector<float> values = ReadVector(tensor, 1);
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::vector<float> Graph::ReadVector(const Weights& tensor, int64_t size) {
  const StoredTensor* stored = tensor.exists() ? Find(tensor.path, {size}) : nullptr;
  if (stored == nullptr) return {};
  std::vector<std::byte> buffer;
  std::vector<float> values(size);
  Decode(*stored->encoding, stored->Rows(0, 1, buffer), values);
  return values;
}

}  // namespace gemcut
