// quantize(norm(x + y))  =>  fused { quantize(norm(x + y)) }, and likewise for norm, RoPE and cache write.
// Neighbouring ops that each handle a row alone become one kernel, which keeps the row in the cache throughout. It is a
// dispatch of its own, ahead of the linear or attention that it feeds, so that each row is prepared only once.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

bool HandlesRowsAlone(mlir::Operation* op) {
  // A row of scores grows with the context, so it has no place in a kernel's fixed scratch.
  if (llvm::any_of(op->getResultTypes(), ir::HasKeys)) return false;
  // A GPU may have to bind a table of tokens a range at a time, and then runs the whole kernel for each range.
  if (auto gather = mlir::dyn_cast<ir::GatherOp>(op))
    return !ir::IsOnGpu(op) || gather.getIds().getType().getRank() > 1;
  // A take_head is left out too, since its index would give each layer a large kernel of its own.
  return op->hasTrait<ir::Pointwise>() ||
         mlir::isa<ir::SelectRowsOp, ir::ReshapeOp, ir::MeanOp, ir::RmsNormOp, ir::LayerNormOp, ir::RopeAnglesOp,
                   ir::RopeOp, ir::CacheWriteOp, ir::QuantizeOp, ir::ByPositionOp, ir::RouteOp, ir::SumHeadsOp,
                   ir::MergePartsOp>(op);
}

bool CanShareKernel(mlir::Operation* a, mlir::Operation* b) {
  return ir::IsWanted(a) == ir::IsWanted(b) && ir::IsOnGpu(a) == ir::IsOnGpu(b);
}

}  // namespace

mlir::LogicalResult FusePrologues(FuncOp entry) {
  llvm::SmallVector<mlir::Operation*> run;
  const auto finish_run = [&] {
    // Reshapes are free where they stand.
    if (std::ssize(run) - llvm::count_if(run, llvm::IsaPred<ir::ReshapeOp>) > 1) Fuse(run);
    run.clear();
  };
  for (mlir::Operation* op : OpsOf(entry)) {
    if (ir::IsWeightOp(op)) continue;
    const bool joinable = HandlesRowsAlone(op);
    if (!joinable || (!run.empty() && !CanShareKernel(op, run.front()))) finish_run();
    if (joinable) run.push_back(op);
  }
  finish_run();
  return mlir::success();
}

}  // namespace gemcut::passes
