#include "frontend/builder/graph.h"

#include <algorithm>

#include "absl/strings/str_join.h"

namespace gemcut {
namespace {

mlir::FunctionType EntryPointType(const ModelConfig& config, mlir::Type kv_type) {
  mlir::Builder builder(kv_type.getContext());
  constexpr int64_t kRows = mlir::ShapedType::kDynamic;
  const mlir::Type indices = mlir::RankedTensorType::get({kRows}, builder.getI32Type());
  llvm::SmallVector<mlir::Type> inputs = {indices, indices, indices, ir::WantedOnly(indices)};
  llvm::SmallVector<mlir::Type> results = {
      ir::WantedOnly(mlir::RankedTensorType::get({kRows, config.vocab_size}, builder.getF32Type()))};
  for (const LayerConfig& layer : config.layers) {
    inputs.push_back(ir::CacheType::get(builder.getContext(), layer.kv_heads, layer.head_dim, kv_type, layer.window));
    results.push_back(inputs.back());
  }
  return builder.getFunctionType(inputs, results);
}

}  // namespace

absl::Status EmitEntryPoint(mlir::ModuleOp module, std::string_view name, ModelFunction* model,
                            const Checkpoint& checkpoint, mlir::Type kv_type) {
  auto at_end = mlir::OpBuilder::atBlockEnd(module.getBody());
  auto function = mlir::func::FuncOp::create(at_end, module.getLoc(), name, EntryPointType(checkpoint.config, kv_type));
  Graph graph(function, checkpoint);
  const auto input = [&](ir::EntryArgument which) {
    return Tensor{&graph, graph.argument(which).getAsOpaquePointer()};
  };
  const Tensor output = model({input(ir::kTokens), input(ir::kPositions)}, {&graph, ""}, checkpoint.config);

  const auto logits = mlir::Value::getFromOpaquePointer(output.value);
  llvm::SmallVector<mlir::Value> results = {ir::SelectRowsOp::create(
      graph.builder(), logits.getLoc(), ir::WantedOnly(logits.getType()), logits, graph.argument(ir::kWanted))};
  llvm::append_range(results, graph.caches());
  mlir::func::ReturnOp::create(graph.builder(), module.getLoc(), results);
  return graph.status();
}

Graph::Graph(mlir::func::FuncOp function, const Checkpoint& checkpoint)
    : function_(function),
      checkpoint_(checkpoint),
      builder_(mlir::OpBuilder::atBlockEnd(function.addEntryBlock())),
      symbols_(function->getParentOp()),
      caches_(function.args_begin() + ir::kFirstCache, function.args_end()) {}

bool Graph::HasBias(const Weights& w) const { return checkpoint_.tensors.contains((w / "bias").path); }

const StoredTensor* Graph::Find(const std::string& name, std::vector<int64_t> shape) {
  const auto found = checkpoint_.tensors.find(name);
  if (found == checkpoint_.tensors.end()) {
    status_.Update(Invalid(checkpoint_.path, " has no tensor for ", name, ", which a ", checkpoint_.config.family,
                           " model with its config needs; download the checkpoint again, whole"));
    return nullptr;
  }
  const StoredTensor& tensor = found->second;
  if (tensor.transposed) std::ranges::reverse(shape);
  if (tensor.shape == shape) return &tensor;
  status_.Update(Invalid(checkpoint_.path, ": tensor ", tensor.source_name, " has shape [",
                         absl::StrJoin(tensor.shape, ", "), "], but the config implies [", absl::StrJoin(shape, ", "),
                         "]; check that the config and the weights come from the same model"));
  return nullptr;
}

ir::MatrixType Graph::Declare(const std::string& name, const StoredTensor& tensor) {
  const int64_t rows = tensor.shape.size() == 2 ? tensor.shape.front() : 1;
  const auto type = ir::MatrixType::get(builder_.getContext(), 0, rows, tensor.shape.back(), tensor.encoding->name,
                                        ir::Layout::kStored);
  if (symbols_.lookup(name) == nullptr) {
    mlir::OpBuilder detached(builder_.getContext());
    symbols_.insert(ir::WeightOp::create(detached, detached.getUnknownLoc(), name, tensor.source_name, type),
                    function_->getIterator());
  }
  return type;
}

mlir::Value Graph::LoadVector(const Weights& w, std::string_view name, int64_t size) {
  const std::string path = (w / name).path;
  if (const StoredTensor* tensor = Find(path, {size})) Declare(path, *tensor);
  return ir::LoadOp::create(builder_, Locate(w.path), mlir::RankedTensorType::get({size}, builder_.getF32Type()), path);
}

mlir::Value Graph::LoadMatrix(const Weights& w, int64_t rows, int64_t columns) {
  const std::string path = (w / "weight").path;
  const StoredTensor* tensor = Find(path, {rows, columns});
  const auto type = ir::MatrixType::get(builder_.getContext(), 0, rows, columns,
                                        tensor != nullptr ? tensor->encoding->name : "f32", ir::Layout::kStored);
  const mlir::Value stored =
      ir::LoadOp::create(builder_, Locate(w.path), tensor != nullptr ? Declare(path, *tensor) : type, path);
  if (tensor == nullptr || !tensor->transposed) return stored;
  return ir::TransposeOp::create(builder_, stored.getLoc(), type, stored);
}

}  // namespace gemcut
