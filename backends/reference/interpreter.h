// Runs a module at any stage of the pipeline, slowly and plainly. Every other backend is tested against it.
#pragma once

#include <string_view>
#include <vector>

#include "backends/reference/walk.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::reference {

// The rows of one step, which may come from many sequences.
struct Batch {
  Indices tokens, positions, sequences;
  Indices wanted;                  // The rows whose logits are needed.
  std::vector<float> states = {};  // For `draft`, as is the next.
  Indices rotary_positions = {};
};

Cache EmptyCache(mlir::Type type);

class Interpreter {
 public:
  // `module` must be verified, and must outlive the interpreter.
  Interpreter(mlir::ModuleOp module, WeightSource weights) : module_(module), evaluate_(std::move(weights)) {}

  // Returns [wanted][vocabulary]. All entry points share the caches, which a failed step leaves as they were.
  absl::StatusOr<std::vector<float>> Run(std::string_view entry, const Batch& batch);

  // The same, with `visit` computing each op.
  absl::StatusOr<std::vector<float>> Run(std::string_view entry, const Batch& batch, const Visitor& visit);

  // None stands for empty ones.
  std::vector<Cache>& caches() { return caches_; }

  // Those that the last step returned for `draft` to take, as [wanted][hidden size].
  const std::vector<float>& states() const { return states_; }

 private:
  mlir::ModuleOp module_;
  Evaluator evaluate_;
  std::vector<Cache> caches_;
  std::vector<float> states_;
};

}  // namespace gemcut::reference
