// linear(x, w)  =>  linear(x, pack(w)), and likewise for gather.
// A tied table is packed once, into panels, and both the embedding and the head read that copy. A table that is only
// gathered from is packed into lines, so that a token touches no bytes but its own. A GPU reads planes for both.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

ir::Layout LayoutFor(mlir::Operation* reader, mlir::Value matrix, const MultipliedMatrices& multiplied) {
  if (ir::IsOnGpu(reader)) return ir::Layout::kPlanes;
  return mlir::isa<ir::LinearOp>(reader) || multiplied.Contains(matrix) ? ir::Layout::kPanels : ir::Layout::kLines;
}

}  // namespace

mlir::LogicalResult ChooseLayouts(FuncOp entry) {
  const MultipliedMatrices multiplied(entry->getParentOp());
  std::array<llvm::DenseMap<mlir::Value, mlir::Value>, 2> packings;  // Indexed by IsOnGpu.
  for (mlir::Operation* op : OpsOf(entry)) {
    if (!mlir::isa<ir::LinearOp, ir::GatherOp>(op)) continue;
    for (mlir::OpOperand& operand : op->getOpOperands()) {
      const mlir::Value matrix = operand.get();
      const auto type = mlir::dyn_cast<ir::MatrixType>(matrix.getType());
      if (!type) continue;
      if (type.isPacked()) {
        if ((type.getLayout() == ir::Layout::kPlanes) == ir::IsOnGpu(op)) continue;
        return op->emitOpError("reads a matrix that is packed for another device; leave out its pack");
      }
      mlir::Value& packed = packings[ir::IsOnGpu(op)][matrix];
      if (!packed) {
        mlir::OpBuilder builder(op);
        const mlir::Location location = ir::NamedAfter(matrix.getLoc(), matrix, {".packed"});
        packed = ir::PackOp::create(builder, location, type.withLayout(LayoutFor(op, matrix, multiplied)), matrix);
        if (mlir::Operation* source = matrix.getDefiningOp()) ir::SetLayer(packed.getDefiningOp(), ir::LayerOf(source));
      }
      operand.set(packed);
    }
  }
  return mlir::success();
}

}  // namespace gemcut::passes
