// quantize(norm(x + y))  =>  fused { quantize(norm(x + y)) }, and likewise for norm, RoPE and cache write.
// Neighbouring ops that each handle a row alone become one kernel, which keeps the row in the cache throughout. It is a
// dispatch of its own, ahead of the linear or attention that it feeds, so that each row is prepared only once.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

bool HandlesRowsAlone(mlir::Operation* op) {
  return op->hasTrait<ir::Pointwise>() ||
         mlir::isa<ir::SelectRowsOp, ir::ReshapeOp, ir::MeanOp, ir::RmsNormOp, ir::LayerNormOp, ir::RopeAnglesOp,
                   ir::RopeOp, ir::CacheWriteOp, ir::QuantizeOp, ir::ByPositionOp, ir::RouteOp, ir::SumHeadsOp,
                   ir::MergePartsOp, ir::GatherOp, ir::TakeHeadOp>(op);
}

// Each of these two gives a reason, or null for none.
const char* WhyAlone(mlir::Operation* op) {
  if (llvm::any_of(op->getResultTypes(), ir::HasKeys)) {
    return "a row of scores grows with the context, so it has no place in a kernel's fixed scratch";
  }
  if (auto gather = mlir::dyn_cast<ir::GatherOp>(op);
      gather && ir::IsOnGpu(op) && gather.getIds().getType().getRank() == 1) {
    return "a GPU may have to bind the table a range at a time, and run the whole kernel for each";
  }
  return mlir::isa<ir::TakeHeadOp>(op) ? "its index would give each layer a large kernel of its own" : nullptr;
}

const char* WhyApart(mlir::Operation* op, mlir::Operation* earlier) {
  if (ir::IsOnGpu(op) != ir::IsOnGpu(earlier)) return "it runs on another device than the op before it";
  return ir::IsWanted(op) == ir::IsWanted(earlier) ? nullptr : "it or the op before it has only the wanted rows";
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
    if (!HandlesRowsAlone(op)) {
      finish_run();
      continue;
    }
    const char* alone = WhyAlone(op);
    if (const char* obstacle = alone != nullptr || run.empty() ? alone : WhyApart(op, run.front())) {
      Note(op, /*fused=*/false, obstacle);
      finish_run();
    }
    if (alone == nullptr) run.push_back(op);
  }
  finish_run();
  return mlir::success();
}

}  // namespace gemcut::passes
