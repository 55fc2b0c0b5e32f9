// select_rows(f(x))  =>  f(select_rows(x)), wherever nothing reads the other rows of f(x).
// The selection moves up from the logits until it meets a value that a cache write needs. So the head and most of the
// last layer run for the wanted rows alone, and so do any later layers that only read earlier layers' caches.
#include "ir/dialect/attributes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

bool HasRows(mlir::Type type) { return mlir::isa<mlir::RankedTensorType>(type) && !ir::IsWeight(type); }

// The indices of the wanted rows if every reader of `op` selects them, and otherwise null.
mlir::Value CommonSelection(mlir::Operation* op) {
  if (op->getNumRegions() != 0 || !llvm::all_of(op->getResultTypes(), HasRows)) return nullptr;
  mlir::Value wanted;
  for (mlir::Operation* user : op->getUsers()) {
    auto select = mlir::dyn_cast<ir::SelectRowsOp>(user);
    if (!select || (wanted && wanted != select.getWanted())) return nullptr;
    wanted = select.getWanted();
  }
  return mlir::isa_and_present<mlir::BlockArgument>(wanted) && !ir::IsWanted(op) ? wanted : nullptr;
}

void NarrowToWanted(mlir::Operation* op, mlir::Value wanted) {
  mlir::OpBuilder builder(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    const mlir::Value all = operand.get();
    if (!HasRows(all.getType())) continue;
    const mlir::Location location = ir::NamedAfter(op->getLoc(), all, {".wanted"});
    auto select = ir::SelectRowsOp::create(builder, location, ir::WantedOnly(all.getType()), all, wanted);
    ir::CopyPlacement(op, select);
    operand.set(select);
  }
  for (mlir::Value result : op->getResults()) {
    result.setType(ir::WantedOnly(result.getType()));
    for (mlir::Operation* select : llvm::to_vector(result.getUsers())) {
      select->getResult(0).replaceAllUsesWith(result);
      select->erase();
    }
  }
}

}  // namespace

mlir::LogicalResult PruneRows(FuncOp entry) {
  // A decode wants nearly every row, and on a GPU, selections within a layer would be dispatches of their own.
  const bool keeps_layers = ir::KindOf(entry) == EntryKind::Decode && entry->getParentOp()->hasAttr(ir::kGpuAttr);
  std::vector<mlir::Operation*> ops = OpsOf(entry);
  llvm::erase_if(ops,
                 llvm::IsaPred<ir::SelectRowsOp, ir::DispatchOp, ir::QuantizeOp, ir::LastPositionsOp, ir::JoinRowsOp>);
  for (mlir::Operation* op : llvm::reverse(ops)) {
    if (llvm::any_of(op->getOperandTypes(), ir::IsQuantized) || (keeps_layers && ir::LayerOf(op))) continue;
    if (const mlir::Value wanted = CommonSelection(op)) NarrowToWanted(op, wanted);
  }
  return RemoveDuplicates(entry);
}

}  // namespace gemcut::passes
