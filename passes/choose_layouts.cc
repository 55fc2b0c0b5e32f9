// linear(x, w)  =>  linear(x, pack(w)), and likewise for gather.
// A tied table is packed once, into panels, and both the embedding and the head read that copy. A table that is only
// gathered from is packed into lines, so that a token touches no bytes but its own.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

bool ReachesLinear(mlir::Value matrix) {
  return llvm::any_of(matrix.getUsers(), [](mlir::Operation* user) {
    return mlir::isa<ir::LinearOp>(user) || (ir::IsWeightOp(user) && ReachesLinear(user->getResult(0)));
  });
}

// In any entry point, since they share their weights: `draft` only gathers from its target's tied table.
bool IsMultiplied(mlir::Value matrix) {
  while (auto encode = matrix.getDefiningOp<ir::EncodeOp>()) matrix = encode.getInput();
  auto load = matrix.getDefiningOp<ir::LoadOp>();
  if (!load) return ReachesLinear(matrix);
  const auto stop_at_linear = [&](ir::LoadOp other) {
    const bool found = other.getWeightAttr() == load.getWeightAttr() && ReachesLinear(other);
    return found ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return load->getParentOfType<mlir::ModuleOp>().walk(stop_at_linear).wasInterrupted();
}

}  // namespace

mlir::LogicalResult ChooseLayouts(FuncOp entry) {
  llvm::DenseMap<mlir::Value, mlir::Value> packings;
  for (mlir::Operation* op : OpsOf(entry)) {
    if (!mlir::isa<ir::LinearOp, ir::GatherOp>(op)) continue;
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      const mlir::Value matrix = operand.get();
      const auto type = mlir::dyn_cast<ir::MatrixType>(matrix.getType());
      if (!type || type.isPacked()) continue;
      mlir::Value& packed = packings[matrix];
      if (!packed) {
        mlir::OpBuilder builder(op);
        const bool multiplies = mlir::isa<ir::LinearOp>(op) || IsMultiplied(matrix);
        const ir::Layout layout = multiplies ? ir::Layout::kPanels : ir::Layout::kLines;
        packed = ir::PackOp::create(builder, matrix.getLoc(), type.withLayout(layout), matrix);
      }
      operand.set(packed);
    }
  }
  return mlir::success();
}

}  // namespace gemcut::passes
