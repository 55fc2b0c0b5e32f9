#include "passes/rewriting.h"

#include "llvm/ADT/StringExtras.h"

namespace gemcut::passes {
namespace {

bool ReachesLinear(mlir::Value matrix) {
  return llvm::any_of(matrix.getUsers(), [](mlir::Operation* user) {
    return mlir::isa<ir::LinearOp>(user) || (ir::IsWeightOp(user) && ReachesLinear(user->getResult(0)));
  });
}

}  // namespace

std::vector<mlir::Operation*> OpsOf(FuncOp entry) {
  std::vector<mlir::Operation*> ops;
  for (mlir::Operation& op : entry.front().without_terminator()) ops.push_back(&op);
  return ops;
}

llvm::SmallVector<mlir::Operation*> InnerOps(mlir::Operation* op) {
  auto fused = mlir::dyn_cast<ir::FusedOp>(op);
  if (!fused) return {op};
  return llvm::SmallVector<mlir::Operation*>(llvm::make_pointer_range(fused.getBody().front().without_terminator()));
}

mlir::ValueRange InnerResults(mlir::Operation* op) {
  if (auto fused = mlir::dyn_cast<ir::FusedOp>(op)) return fused.getYielded();
  return op->getResults();
}

int64_t CountLayers(mlir::Operation* module) {
  int64_t count = 0;
  module->walk([&](mlir::Operation* op) {
    auto entry = op->getParentOfType<FuncOp>();
    if (entry && ir::KindOf(entry) != EntryKind::Draft) count = std::max(count, ir::LayerOf(op).value_or(-1) + 1);
  });
  return count;
}

bool IsAvailableAt(mlir::Value value, mlir::Operation* point) {
  mlir::Operation* definition = value.getDefiningOp();
  return definition == nullptr || ir::IsWeight(value.getType()) || definition->isBeforeInBlock(point);
}

void HoistWeight(mlir::Value value, mlir::Operation* point) {
  mlir::Operation* definition = value.getDefiningOp();
  if (definition == nullptr || !ir::IsWeightOp(definition) || definition->isBeforeInBlock(point)) return;
  for (const mlir::Value operand : definition->getOperands()) HoistWeight(operand, point);
  definition->moveBefore(point);
}

MultipliedMatrices::MultipliedMatrices(mlir::Operation* module) {
  module->walk([&](ir::LoadOp load) {
    if (ReachesLinear(load)) symbols_.insert(load.getWeightAttr());
  });
}

bool MultipliedMatrices::Contains(mlir::Value matrix) const {
  while (auto encode = matrix.getDefiningOp<ir::EncodeOp>()) matrix = encode.getInput();
  auto load = matrix.getDefiningOp<ir::LoadOp>();
  return load ? symbols_.contains(load.getWeightAttr()) : ReachesLinear(matrix);
}

void Fuse(llvm::ArrayRef<mlir::Operation*> ops, llvm::ArrayRef<mlir::Value> kept) {
  const auto is_outside = [&](mlir::OpOperand& use) { return !llvm::is_contained(ops, use.getOwner()); };
  llvm::SmallVector<mlir::Value> outputs;
  llvm::SmallVector<mlir::Location> locations;
  for (mlir::Operation* op : ops) {
    locations.push_back(op->getLoc());
    for (const mlir::Value operand : op->getOperands()) HoistWeight(operand, ops.front());
    for (const mlir::Value result : op->getResults()) {
      if (llvm::any_of(result.getUses(), is_outside) || llvm::is_contained(kept, result)) outputs.push_back(result);
    }
  }
  if (outputs.empty()) return;

  mlir::OpBuilder builder(ops.front());
  auto fused = ir::FusedOp::create(builder, builder.getFusedLoc(locations), mlir::ValueRange(outputs).getTypes());
  ir::CopyPlacement(ops.front(), fused);
  for (auto [inner, outer] : llvm::zip(outputs, fused.getResults())) inner.replaceUsesWithIf(outer, is_outside);
  mlir::Block* body = builder.createBlock(&fused.getBody());
  for (mlir::Operation* op : ops) op->moveBefore(body, body->end());
  ir::YieldOp::create(builder, builder.getUnknownLoc(), outputs);
  llvm::SmallVector<llvm::StringRef> kinds;
  for (mlir::Operation* op : ops) {
    if (!mlir::isa<ir::ReshapeOp>(op)) kinds.push_back(op->getName().stripDialect());
  }
  Note(fused, /*fused=*/true, llvm::join(kinds, ", "));
}

}  // namespace gemcut::passes
