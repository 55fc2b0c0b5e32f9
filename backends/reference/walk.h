// Walks a function's ops in order, and passes each one's operands to a visitor.
#pragma once

#include "backends/reference/evaluate.h"
#include "ir/dialect/names.h"

namespace gemcut::reference {

// Computes an op's results. `names` has their names.
using Visitor =
    std::function<absl::StatusOr<Data>(mlir::Operation* op, llvm::ArrayRef<std::string> names, const Data& operands)>;

// Visits the ops inside a `fused`, and a dispatch as one op. Once memory is planned, reading a value whose buffer has
// been given to another is an error.
absl::StatusOr<Data> Walk(mlir::func::FuncOp entry, const Data& arguments, const Visitor& visit);

// Visits the ops of the dispatch's kernel.
absl::StatusOr<Data> Walk(ir::DispatchOp dispatch, const Data& operands, const Visitor& visit);

// Wraps `visit` so that it sees the ops inside each dispatch, which an Evaluator can compute.
Visitor ThroughDispatches(Visitor visit);

}  // namespace gemcut::reference
