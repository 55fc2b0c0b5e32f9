// Runs a module at any stage of the pipeline, slowly and plainly. Every other backend is tested against it.
#pragma once

#include <string_view>
#include <vector>

#include "backends/reference/attention.h"
#include "backends/weight_source.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut::reference {

// The rows of one step, which may come from many sequences.
struct Batch {
  Indices tokens, positions, sequences;
  Indices wanted;                  // The rows whose logits are needed.
  std::vector<float> states = {};  // For `draft`, as is the next.
  Indices rotary_positions = {};
};

class Interpreter {
 public:
  // `module` must be verified, and must outlive the interpreter.
  Interpreter(mlir::ModuleOp module, WeightSource weights) : module_(module), weights_(std::move(weights)) {}

  // Returns [wanted][vocabulary]. All entry points share the caches, which a failed step leaves as they were.
  // Once memory is planned, reading a value whose buffer has been given to another is an error.
  absl::StatusOr<std::vector<float>> Run(std::string_view entry, const Batch& batch);

  // Those that the last step returned for `draft` to take, as [wanted][hidden size].
  const std::vector<float>& states() const { return states_; }

 private:
  mlir::ModuleOp module_;
  WeightSource weights_;
  std::vector<Cache> caches_;
  std::vector<float> states_;
};

}  // namespace gemcut::reference
