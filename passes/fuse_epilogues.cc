// f(linear(x, w))  =>  fused { f(linear(x, w)) }, where f is a scale, bias, activation, product, residual, rotation,
// rounding or, on the CPU, an adapter's update.
// The kernel finishes each tile of outputs while it is in the cache, so f must not need the rest of the row.
#include "ir/dialect/parallelism.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// A GPU epilogue that quantizes needs each block of 32 outputs in one workgroup. If that leaves a large matrix too few
// workgroups, its outputs are better quantized in the next linear's prologue.
bool WouldStarveGpu(ir::LinearOp linear, mlir::Type quantized) {
  constexpr int64_t kWeightsPerWorkgroup = 8192;
  if (!ir::IsOnGpu(linear) || linear.getChoices()) return false;
  const int64_t outputs = ir::HeadCount(quantized) * ir::LastAxis(quantized);
  const int64_t weights = outputs * ir::LastAxis(linear.getInput().getType());
  const bool could_fill_gpu = weights > ir::kWorkgroupsToFillGpu * kWeightsPerWorkgroup;
  return could_fill_gpu && outputs / ir::kQ8BlockSize < ir::kWorkgroupsToFillGpu;
}

// Why an op that reads a value of the group cannot join it, or null if it can.
const char* ObstacleToEpilogue(mlir::Operation* op, llvm::ArrayRef<mlir::Operation*> group) {
  if (mlir::isa<ir::ReshapeOp>(op)) return "what follows works on whole heads, and a tile may have only a part of one";
  const bool takes_blocks = mlir::isa<ir::QuantizeOp, ir::HadamardOp>(op) && !ir::IsQ8Row(op->getResult(0).getType());
  if (!op->hasTrait<ir::Pointwise>() && !takes_blocks) {
    return "it needs more of the linear's row than one tile has";
  }
  if (ir::IsOnGpu(op) != ir::IsOnGpu(group.front())) return "it runs on another device than the linear";
  if (mlir::isa<ir::HadamardOp>(op) && ir::IsOnGpu(op) && !ir::IsRotationToQuantize(op)) {
    return "a GPU's epilogue rotates only what it then quantizes";
  }
  if (takes_blocks && WouldStarveGpu(mlir::cast<ir::LinearOp>(group.front()), op->getResult(0).getType())) {
    return "it would leave the linear too few workgroups";
  }
  const int64_t width = ir::LastAxis(op->getResult(0).getType());
  for (const mlir::Value operand : op->getOperands()) {
    const bool is_inside = llvm::is_contained(group, operand.getDefiningOp());
    const int64_t its_width = ir::LastAxis(operand.getType());
    if (its_width != width && (is_inside || its_width != 1)) return "its operands differ in width";
    if (!is_inside && !IsAvailableAt(operand, group.front())) return "its other operand is computed after the linear";
  }
  return nullptr;
}

// The CPU computes what a LoRA adapter adds to a linear inside that one's epilogue. Returns the adapter's second linear
// and its reshape, if they give `op` an operand that nothing else reads.
llvm::SmallVector<mlir::Operation*> LowRankUpdateOf(mlir::Operation* op) {
  auto reshape = mlir::isa<ir::AddOp>(op) ? op->getOperand(1).getDefiningOp<ir::ReshapeOp>() : nullptr;
  auto update = reshape ? reshape.getInput().getDefiningOp<ir::LinearOp>() : nullptr;
  if (!update || !ir::IsAdapter(update) || ir::IsOnGpu(update) || !update.getChoices()) return {};
  const bool is_plain = update->getNumResults() == 1 && ir::LastAxis(update.getChoices().getType()) == 1 &&
                        !update.getFirstMatrixType().getEncoding().has_blocks();
  if (!is_plain || !update->hasOneUse() || !reshape->hasOneUse() || ir::HeadCount(reshape.getType()) != 1) return {};
  return {update, reshape};
}

}  // namespace

mlir::LogicalResult FuseEpilogues(FuncOp entry) {
  for (const ir::LinearOp linear : llvm::to_vector(entry.getOps<ir::LinearOp>())) {
    llvm::SmallVector<mlir::Operation*> group = {linear};
    for (mlir::Operation* op = linear->getNextNode(); op != nullptr; op = op->getNextNode()) {
      const auto is_inside = [&](mlir::Value value) { return llvm::is_contained(group, value.getDefiningOp()); };
      if (llvm::none_of(op->getOperands(), is_inside)) continue;
      if (const char* obstacle = ObstacleToEpilogue(op, group); obstacle == nullptr) {
        if (!ir::IsOnGpu(op)) llvm::append_range(group, LowRankUpdateOf(op));
        group.push_back(op);
      } else if (!mlir::isa<ir::LinearOp, ir::FusedOp, mlir::func::ReturnOp>(op)) {
        Note(op, /*fused=*/false, obstacle);
      }
    }
    if (group.size() > 1) Fuse(group);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
