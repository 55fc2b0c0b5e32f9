// Models ask for the rotary angles in every layer, and may load a weight twice. One of each stays.
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "passes/rewriting.h"

namespace gemcut::passes {

mlir::LogicalResult RemoveDuplicates(FuncOp entry) {
  mlir::IRRewriter rewriter(entry.getContext());
  mlir::DominanceInfo dominance;
  mlir::eliminateCommonSubExpressions(rewriter, dominance, entry);
  return mlir::success();
}

}  // namespace gemcut::passes
