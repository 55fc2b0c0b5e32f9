// f(linear(x, w))  =>  fused { f(linear(x, w)) }, where f is a scale, bias, activation, product, residual or rounding.
// The kernel finishes each tile of outputs while it is in the cache, so f must not need the rest of the row.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

bool CanJoin(mlir::Operation* op, llvm::ArrayRef<mlir::Operation*> group) {
  if (!op->hasTrait<ir::Pointwise>() && !mlir::isa<ir::QuantizeOp>(op)) return false;
  if (ir::IsOnGpu(op) != ir::IsOnGpu(group.front())) return false;
  const auto is_inside = [&](mlir::Value value) { return llvm::is_contained(group, value.getDefiningOp()); };
  const int64_t width = ir::LastAxis(op->getResult(0).getType());
  return llvm::any_of(op->getOperands(), is_inside) && llvm::all_of(op->getOperands(), [&](mlir::Value operand) {
           const int64_t its_width = ir::LastAxis(operand.getType());
           if (is_inside(operand)) return its_width == width;
           return (its_width == width || its_width == 1) && IsAvailableAt(operand, group.front());
         });
}

}  // namespace

mlir::LogicalResult FuseEpilogues(FuncOp entry) {
  for (const ir::LinearOp linear : llvm::to_vector(entry.getOps<ir::LinearOp>())) {
    llvm::SmallVector<mlir::Operation*> group = {linear};
    for (mlir::Operation* op = linear->getNextNode(); op != nullptr; op = op->getNextNode()) {
      if (CanJoin(op, group)) group.push_back(op);
    }
    if (group.size() > 1) Fuse(group);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
