// linear(x, w)  =>  linear(x, pack(w)), and likewise for gather.
// A tied table is packed once, and both the embedding and the head read that copy.
#include "passes/rewriting.h"

namespace gemcut::passes {

mlir::LogicalResult ChooseLayouts(FuncOp entry) {
  llvm::DenseMap<mlir::Value, mlir::Value> packings;
  for (mlir::Operation* op : OpsOf(entry)) {
    if (!mlir::isa<ir::LinearOp, ir::GatherOp>(op)) continue;
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      const auto type = mlir::dyn_cast<ir::MatrixType>(operand.get().getType());
      if (!type || type.isPacked()) continue;
      mlir::Value& packed = packings[operand.get()];
      if (!packed) {
        mlir::OpBuilder builder(op);
        const auto panels = type.withLayout(ir::Layout::kPanels);
        packed = ir::PackOp::create(builder, operand.get().getLoc(), panels, operand.get());
      }
      operand.set(packed);
    }
  }
  return mlir::success();
}

}  // namespace gemcut::passes
