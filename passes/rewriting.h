// Steps that several passes share.
#pragma once

#include "ir/dialect/layer_names.h"
#include "mlir/IR/PatternMatch.h"
#include "passes/decisions.h"
#include "passes/passes.h"

namespace gemcut::passes {

// The op of this kind that defines `value`, if nothing but one op reads it.
template <typename Op>
Op SoleProducer(mlir::Value value) {
  return llvm::all_equal(value.getUsers()) ? value.getDefiningOp<Op>() : Op();
}

// Applies the patterns until none matches, and erases the ops that they leave unused.
mlir::LogicalResult ApplyPatterns(FuncOp entry, mlir::RewritePatternSet patterns);

// The entry point's ops as they are now, in order, without its terminator.
std::vector<mlir::Operation*> OpsOf(FuncOp entry);

// Whether `op` can read `value` if it stands before `point`. Weights always can, through HoistWeight.
bool IsAvailableAt(mlir::Value value, mlir::Operation* point);

// If `value` is a weight that is defined after `point`, moves its definition before it.
void HoistWeight(mlir::Value value, mlir::Operation* point);

inline std::optional<int64_t> LayerOf(mlir::Operation* op) { return ir::LayerIn(ir::NameOf(op->getLoc())); }

// Whether a linear reads the matrix. That may be in any entry point, since they share their weights: `draft` only
// gathers from its target's tied table.
bool IsMultiplied(mlir::Value matrix);

// Moves `ops`, which are in order and on one device, into a gemcut.fused that stands where the first of them did. Its
// results are the values that other ops read, and those in `kept`.
void Fuse(llvm::ArrayRef<mlir::Operation*> ops, llvm::ArrayRef<mlir::Value> kept = {});

}  // namespace gemcut::passes
