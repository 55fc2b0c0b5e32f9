// The entry point under construction, and the checkpoint that its weights come from.
#pragma once

#include <optional>
#include <string_view>

#include "frontend/builder/builder.h"
#include "frontend/builder/towers.h"
#include "frontend/checkpoint/checkpoint.h"
#include "ir/dialect/values.h"

namespace gemcut {

// Adds to `module` an entry point of this kind that runs `model`, with caches of `kv_type`, and declares the weights
// that it reads. The entry point is named after its kind.
absl::StatusOr<mlir::func::FuncOp> EmitEntryPoint(mlir::ModuleOp module, EntryKind kind, ModelFunction* model,
                                                  const Checkpoint& checkpoint, mlir::Type kv_type);

// The same for the checkpoint's assistant, which reads the model's caches.
absl::StatusOr<mlir::func::FuncOp> EmitDraftEntryPoint(mlir::ModuleOp module, AssistantFunction* assistant,
                                                       const Checkpoint& checkpoint, mlir::Type kv_type);

// The same for one stage of a tower, which is `checkpoint`.
absl::StatusOr<mlir::func::FuncOp> EmitTowerEntryPoint(mlir::ModuleOp module, const TowerStage& stage,
                                                       const Checkpoint& checkpoint, mlir::Type kv_type);

// "layers.3.mlp" for "layers.3.mlp.up_proj".
inline std::string_view ModuleOf(std::string_view path) { return path.substr(0, path.rfind('.')); }

class Graph {
 public:
  // Starts an entry point whose inputs are positions, sequences, the wanted rows and, but for a tower, tokens.
  // `config` is the checkpoint's, or its assistant's.
  Graph(mlir::ModuleOp module, EntryKind kind, const Checkpoint& checkpoint, const ModelConfig& config,
        mlir::Type kv_type);

  // These declare a further input when it is first asked for. Without a width, it has one i32 for each row.
  Tensor FloatInput(std::string_view name, int64_t width) { return Input(name, width, builder_.getF32Type()); }
  Tensor IndexInput(std::string_view name, std::optional<int64_t> width = std::nullopt) {
    return Input(name, width, builder_.getI32Type());
  }
  bool takes_soft_tokens() const { return declaration_.kind == EntryKind::Prefill && config_.soft_tokens; }

  // The outputs are the wanted rows of `output`, of the state if the checkpoint has an assistant, and of any `tokens`.
  absl::StatusOr<mlir::func::FuncOp> Finish(Tensor output, std::optional<Tensor> tokens = std::nullopt);
  // Marks `x` as the result of its module, so that it takes the module's name. Returns `x`.
  Tensor ModuleOutput(Tensor x);
  void set_state(Tensor state) { state_ = state; }

  const ModelConfig& config() const { return config_; }
  mlir::OpBuilder& builder() { return builder_; }
  mlir::Location Locate(std::string_view module) { return mlir::NameLoc::get(builder_.getStringAttr(module)); }
  mlir::Type VectorType(int64_t size) { return mlir::RankedTensorType::get({size}, builder_.getF32Type()); }

  Tensor input(std::string_view name);
  Tensor rotary_positions() { return input(config_.draft ? kRotaryPositionsInput : kPositionsInput); }
  Tensor& cache(int64_t layer) { return caches_[cache_of_layer_[layer]]; }  // Its newest version.

  // Empty if the checkpoint lacks the tensor.
  std::vector<int64_t> ShapeOf(const Weights& tensor) const;

  // A vector's shape has at most one axis that is not 1. A column is a vector as a matrix.
  Tensor LoadVector(const Weights& tensor, const std::vector<int64_t>& shape);
  Tensor LoadColumn(const Weights& tensor, int64_t size);
  Tensor LoadMatrix(const Weights& tensor, const std::vector<int64_t>& shape);

  // The value of a tensor of one element, if the checkpoint has it.
  std::optional<float> ReadNumber(const Weights& tensor);
  // The values of a vector of this size, or none if the checkpoint lacks it.
  std::vector<float> ReadVector(const Weights& tensor, int64_t size);

 private:
  Tensor Wrap(mlir::Value value) { return {this, value.getAsOpaquePointer()}; }
  Tensor Input(std::string_view name, std::optional<int64_t> width, mlir::Type elements);
  size_t PlaceCache(const LayerConfig& layer, mlir::Type kv_type);
  void CheckScalesAreUsed();
  const Checkpoint& OwnerOf(std::string_view tensor) const;

  // Returns the tensor if the checkpoint has it in this shape. Otherwise records an error and returns null.
  const StoredTensor* Find(const std::string& name, std::vector<int64_t> shape);
  // Declares the weight and returns its stored type. After an error, returns an f32 matrix of this shape.
  ir::MatrixType Declare(const std::string& name, const std::vector<int64_t>& shape);

  mlir::func::FuncOp function_;
  ir::Declaration declaration_;
  const Checkpoint& checkpoint_;
  const ModelConfig& config_;
  mlir::OpBuilder builder_;
  mlir::SymbolTable symbols_;
  std::vector<Tensor> caches_;
  std::vector<size_t> cache_of_layer_;
  llvm::DenseSet<mlir::Value> module_outputs_;
  std::optional<Tensor> state_;
  absl::Status status_;
};

}  // namespace gemcut
