// quantize(norm(x + y))  =>  fused { quantize(norm(x + y)) }, and likewise for norm, RoPE and cache write.
// Neighbouring row-wise ops become one kernel, which keeps each row in the processor's cache throughout. It is a
// dispatch of its own, ahead of the linear or attention that it feeds, so that each row is prepared only once.
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// Why a row-wise op needs a kernel to itself, or null if it does not.
const char* WhyAlone(mlir::Operation* op) {
  if (llvm::any_of(op->getResultTypes(), ir::HasKeys)) {
    return "a row of scores grows with the context, so it has no place in a kernel's fixed scratch";
  }
  if (auto gather = mlir::dyn_cast<ir::GatherOp>(op); gather && ir::IsOnGpu(op) && gather.hasOneIdPerRow()) {
    return "a GPU may have to bind the table a range at a time, and run the whole kernel for each";
  }
  // A head of one number is a coefficient, and every layer takes the same ones.
  const bool takes_vector = mlir::isa<ir::TakeHeadOp>(op) && ir::LastAxis(op->getResult(0).getType()) > 1;
  return takes_vector ? "its index would give each layer a large kernel of its own" : nullptr;
}

// Why a row-wise op cannot share a kernel with an earlier one, or null if it can.
const char* WhyApart(mlir::Operation* op, mlir::Operation* earlier) {
  if (ir::IsOnGpu(op) != ir::IsOnGpu(earlier)) return "it runs on another device than the op before it";
  return ir::IsWanted(op) == ir::IsWanted(earlier) ? nullptr : "it or the op before it has only the wanted rows";
}

}  // namespace

mlir::LogicalResult FusePrologues(FuncOp entry) {
  llvm::SmallVector<mlir::Operation*> group;
  const auto close_group = [&] {
    // A reshape needs no kernel, so it does not count.
    if (std::ssize(group) - llvm::count_if(group, llvm::IsaPred<ir::ReshapeOp>) > 1) Fuse(group);
    group.clear();
  };
  for (mlir::Operation* op : OpsOf(entry)) {
    if (ir::IsWeightOp(op)) continue;
    if (!op->hasTrait<ir::RowWise>()) {
      close_group();
      continue;
    }
    if (const char* reason = WhyAlone(op)) {
      Note(op, /*fused=*/false, reason);
      close_group();
      continue;
    }
    if (const char* reason = group.empty() ? nullptr : WhyApart(op, group.front())) {
      Note(op, /*fused=*/false, reason);
      close_group();
    }
    group.push_back(op);
  }
  close_group();
  return mlir::success();
}

}  // namespace gemcut::passes
