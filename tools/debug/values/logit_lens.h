// The logit lens: what the model's head makes of the residual stream after each layer.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/reference/walk.h"

namespace gemcut::values {

// For each layer, its last value of the model's width that an op outside it reads.
std::map<int64_t, mlir::Value> ResidualStreams(mlir::func::FuncOp entry, int64_t width);

class LogitLens {
 public:
  // `last` is the last layer's residual stream. It may be null.
  explicit LogitLens(mlir::Value last) : last_(last) {}

  // Takes each op of a step in turn, and keeps those that follow `last`.
  void Note(mlir::Operation* op, const reference::Data& operands);

  // False if the head reads more of the step than `last`, as Gemma 3n's does.
  bool works() const { return works_ && !head_.empty(); }

  // For each stream and each of its rows, the likeliest next tokens as pairs of an id and a probability.
  absl::StatusOr<nlohmann::json> Predict(std::span<const reference::Tensor> streams, mlir::Value logits,
                                         const reference::Visitor& evaluate) const;

 private:
  absl::StatusOr<std::shared_ptr<const reference::Datum>> RunHead(reference::Tensor rows, mlir::Value logits,
                                                                  const reference::Visitor& evaluate) const;

  mlir::Value last_;
  llvm::DenseSet<mlir::Value> following_;
  std::vector<std::pair<mlir::Operation*, reference::Data>>
      head_;  // Each op, with those of its operands that are weights.
  bool works_ = true;
};

}  // namespace gemcut::values
