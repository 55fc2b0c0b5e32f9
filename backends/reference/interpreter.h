// Runs a module at any stage of the pipeline, slowly and plainly. Every other backend is tested against it.
#pragma once

#include <string_view>
#include <vector>

#include "backends/reference/walk.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/artifact/batch.h"

namespace gemcut::reference {

Cache EmptyCache(mlir::Type type);

class Interpreter {
 public:
  // `module` must be verified, and must outlive the interpreter.
  Interpreter(mlir::ModuleOp module, WeightSource weights) : module_(module), evaluate_(std::move(weights)) {}

  // Returns the first output, as [wanted][width]. A failed step leaves the caches as they were.
  absl::StatusOr<std::vector<float>> Run(std::string_view entry, const Batch& batch);

  // The same, with `visit` computing each op.
  absl::StatusOr<std::vector<float>> Run(std::string_view entry, const Batch& batch, const Visitor& visit);

  // In the order of ir::CacheNumbers. An empty list stands for empty caches.
  std::vector<Cache>& caches() { return caches_; }

 private:
  mlir::ModuleOp module_;
  Evaluator evaluate_;
  std::vector<Cache> caches_;
};

}  // namespace gemcut::reference
