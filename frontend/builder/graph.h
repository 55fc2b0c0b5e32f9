// The entry point under construction, and the checkpoint that its weights come from.
#pragma once

#include <string_view>

#include "frontend/builder/builder.h"
#include "frontend/checkpoint/checkpoint.h"
#include "ir/values.h"

namespace gemcut {

// Adds to `module` an entry point that runs `model`, with caches of `kv_type`, and declares the weights that it reads.
absl::Status EmitEntryPoint(mlir::ModuleOp module, std::string_view name, ModelFunction* model,
                            const Checkpoint& checkpoint, mlir::Type kv_type);

class Graph {
 public:
  Graph(mlir::func::FuncOp function, const Checkpoint& checkpoint);

  mlir::OpBuilder& builder() { return builder_; }
  mlir::Value argument(ir::EntryArgument which) { return function_.getArgument(which); }
  mlir::Location Locate(std::string_view module) { return mlir::NameLoc::get(builder_.getStringAttr(module)); }

  // The newest version of each layer's cache.
  std::vector<mlir::Value>& caches() { return caches_; }

  bool HasBias(const Weights& w) const;
  mlir::Value LoadVector(const Weights& w, std::string_view name, int64_t size);
  mlir::Value LoadMatrix(const Weights& w, int64_t rows, int64_t columns);

  const absl::Status& status() const { return status_; }

 private:
  // Null, with the fault remembered, unless the checkpoint has the tensor in this shape.
  const StoredTensor* Find(const std::string& name, std::vector<int64_t> shape);
  ir::MatrixType Declare(const std::string& name, const StoredTensor& tensor);

  mlir::func::FuncOp function_;
  const Checkpoint& checkpoint_;
  mlir::OpBuilder builder_;
  mlir::SymbolTable symbols_;
  std::vector<mlir::Value> caches_;
  absl::Status status_;
};

}  // namespace gemcut
