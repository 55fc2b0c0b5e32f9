// linear(quantize(norm(x + y)), w)  =>  fused { linear(quantize(norm(x + y)), w) }, on a GPU.
// For one row, a dispatch and its barrier take longer than the norm does, so each workgroup of the linear repeats it.
// For more rows the kernel still runs the prologue first, so what the linear reads of it stays among the results.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

using Ops = llvm::SmallVector<mlir::Operation*>;

// Past this, as in the head, the repeats cost more than a dispatch.
constexpr int64_t kMostOutputs = 1 << 15;

Ops Inside(mlir::Operation* op) {
  auto fused = mlir::dyn_cast<ir::FusedOp>(op);
  return fused ? Ops(llvm::make_pointer_range(fused.getBody().front().without_terminator())) : Ops{op};
}

bool IsCheapToRepeat(mlir::Operation* op) {
  return op->hasTrait<ir::Pointwise>() ||
         mlir::isa<ir::SelectRowsOp, ir::ReshapeOp, ir::MeanOp, ir::RmsNormOp, ir::LayerNormOp, ir::QuantizeOp>(op);
}

// The op that prepares the input of `linear`, which is or starts `consumer`, if the two can share a kernel.
mlir::Operation* PrologueOf(ir::LinearOp linear, mlir::Operation* consumer) {
  const auto decline = [&](const char* why) -> mlir::Operation* {
    Note(linear, /*fused=*/false, why);
    return nullptr;
  };
  mlir::Operation* prologue = linear.getInput().getDefiningOp();
  if (prologue == nullptr || mlir::isa<ir::ReshapeOp>(prologue)) return nullptr;
  const auto is_wide = [](mlir::Type type) { return ir::LastAxis(type) > kMostOutputs; };
  if (linear.getChoices()) return decline("each row has experts of its own");
  if (llvm::any_of(linear.getResultTypes(), is_wide)) return decline("too many workgroups would repeat the prologue");
  if (!ir::IsOnGpu(prologue)) return decline("its input is prepared on the CPU");
  if (!llvm::all_of(Inside(prologue), IsCheapToRepeat))
    return decline("what prepares its input is too costly to repeat");
  // The ops between the two will go before both.
  const auto comes_earlier = [&](mlir::Operation* user) {
    mlir::Operation* outer = consumer->getBlock()->findAncestorOpInBlock(*user);
    return outer->isBeforeInBlock(consumer);
  };
  return llvm::none_of(prologue->getUsers(), comes_earlier) ? prologue : decline("an earlier op needs the prologue");
}

// Puts the ops of a gemcut.fused in its place.
Ops Unfuse(mlir::Operation* op) {
  Ops ops = Inside(op);
  if (auto fused = mlir::dyn_cast<ir::FusedOp>(op)) {
    for (mlir::Operation* inner : ops) inner->moveBefore(fused);
    fused.replaceAllUsesWith(fused.getBody().front().back().getOperands());
    fused.erase();
  }
  return ops;
}

}  // namespace

mlir::LogicalResult JoinPrologues(FuncOp entry) {
  for (mlir::Operation* op : OpsOf(entry)) {
    auto linear = mlir::dyn_cast<ir::LinearOp>(Inside(op).front());
    mlir::Operation* prologue = linear && ir::IsOnGpu(op) ? PrologueOf(linear, op) : nullptr;
    if (prologue == nullptr) continue;
    prologue->moveBefore(op);
    auto fused = mlir::dyn_cast<ir::FusedOp>(prologue);
    const llvm::SmallVector<mlir::Value> kept = fused ? mlir::ValueRange(fused.getBody().front().back().getOperands())
                                                      : mlir::ValueRange(prologue->getResults());
    Ops ops = Unfuse(prologue);
    ops.append(Unfuse(op));
    Fuse(ops, kept);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
