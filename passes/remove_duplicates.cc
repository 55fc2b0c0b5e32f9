// Common subexpression elimination. Models compute the rotary angles in every layer, and may load a weight twice.
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "passes/rewriting.h"

namespace gemcut::passes {

mlir::LogicalResult RemoveDuplicates(FuncOp entry) {
  // CSE compares attributes, so the layers are taken off meanwhile. Of equal ops, the first stays and keeps its layer.
  llvm::DenseMap<mlir::Operation*, std::optional<int64_t>> layers;
  entry.walk([&](mlir::Operation* op) {
    layers[op] = ir::LayerOf(op);
    ir::SetLayer(op, std::nullopt);
  });
  mlir::IRRewriter rewriter(entry.getContext());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, entry);
  entry.walk([&](mlir::Operation* op) { ir::SetLayer(op, layers.lookup(op)); });
  return mlir::success();
}

}  // namespace gemcut::passes
