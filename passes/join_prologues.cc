// linear(quantize(norm(x + y)), w)  =>  fused { linear(quantize(norm(x + y)), w) }, on a GPU.
// For one row, a dispatch and its barrier take longer than the norm does, so each workgroup of the linear repeats it.
// For more rows the prologue is still a launch of its own, so its results stay among those of the fused op.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

using Ops = llvm::SmallVector<mlir::Operation*>;

// With more outputs than this, as in the head, the repeated prologues cost more than a dispatch.
constexpr int64_t kMaxOutputs = 1 << 15;

bool IsCheapToRepeat(mlir::Operation* op) {
  return op->hasTrait<ir::Pointwise>() || ir::IsRotationToQuantize(op) ||
         mlir::isa<ir::SelectRowsOp, ir::ReshapeOp, ir::MeanOp, ir::NormOpInterface, ir::QuantizeOp>(op);
}

// The op that computes the input of `linear`, if the two can share a kernel. `consumer` is the linear, or the fused op
// that starts with it.
mlir::Operation* PrologueOf(ir::LinearOp linear, mlir::Operation* consumer) {
  const auto decline = [&](const char* why) -> mlir::Operation* {
    Note(linear, /*fused=*/false, why);
    return nullptr;
  };
  mlir::Operation* prologue = linear.getInput().getDefiningOp();
  if (prologue == nullptr || mlir::isa<ir::ReshapeOp>(prologue)) return nullptr;
  const auto is_wide = [](mlir::Type type) { return ir::LastAxis(type) > kMaxOutputs; };
  if (linear.getChoices()) return decline("each row has experts of its own");
  if (llvm::any_of(linear.getResultTypes(), is_wide)) return decline("too many workgroups would repeat the prologue");
  if (!ir::IsOnGpu(prologue)) return decline("its input is prepared on the CPU");
  if (!llvm::all_of(InnerOps(prologue), IsCheapToRepeat))
    return decline("what prepares its input is too costly to repeat");
  // The prologue will move down to the linear, so no op between them may read it.
  const auto comes_earlier = [&](mlir::Operation* user) {
    mlir::Operation* outer = consumer->getBlock()->findAncestorOpInBlock(*user);
    return outer->isBeforeInBlock(consumer);
  };
  return llvm::none_of(prologue->getUsers(), comes_earlier) ? prologue : decline("an earlier op needs the prologue");
}

// Replaces a gemcut.fused with the ops inside it, and returns them.
Ops Unfuse(mlir::Operation* op) {
  Ops ops = InnerOps(op);
  if (auto fused = mlir::dyn_cast<ir::FusedOp>(op)) {
    for (mlir::Operation* inner : ops) inner->moveBefore(fused);
    fused.replaceAllUsesWith(fused.getYielded());
    fused.erase();
  }
  return ops;
}

}  // namespace

mlir::LogicalResult JoinPrologues(FuncOp entry) {
  for (mlir::Operation* op : OpsOf(entry)) {
    auto linear = mlir::dyn_cast<ir::LinearOp>(InnerOps(op).front());
    mlir::Operation* prologue = linear && ir::IsOnGpu(op) ? PrologueOf(linear, op) : nullptr;
    if (prologue == nullptr) continue;
    prologue->moveBefore(op);
    const llvm::SmallVector<mlir::Value> kept = InnerResults(prologue);
    Ops ops = Unfuse(prologue);
    ops.append(Unfuse(op));
    Fuse(ops, kept);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
