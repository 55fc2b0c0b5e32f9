// The row-wise kernel. A workgroup takes one row or, if no op reduces over it, a part of one.
#include "backends/gpu/rowwise/row_values.h"

namespace gemcut::gpu {
namespace {

constexpr int64_t kMaxItems = 32;

using Ops = llvm::SmallVector<mlir::Operation*>;

int64_t LargestRow(const Ops& ops) {
  int64_t largest = 1;
  for (mlir::Operation* op : ops) {
    auto write = mlir::dyn_cast<ir::CacheWriteOp>(op);
    const mlir::Value value = write ? mlir::Value(write.getKeys()) : op->getResult(0);
    largest = std::max(largest, ir::HeadCount(value.getType()) * Frame::Count(value));
  }
  return largest;
}

Launch PlanRows(const Frame& frame, const Ops& ops) {
  if (const mlir::Type type = ops.front()->getResult(0).getType(); ir::HasKeys(type)) {
    return {.items = ir::HeadCount(type), .work_per_key = kWorkPerElement};
  }
  const bool by_quads = llvm::any_of(ops, llvm::IsaPred<ir::QuantizeOp, ir::CacheWriteOp>);
  const auto reduces = [](mlir::Operation* op) { return op->hasTrait<ir::RowReduction>(); };
  const int64_t workgroups = std::min(CeilDiv(LargestRow(ops), frame.threads() * (by_quads ? 4 : 1)), kMaxItems);
  const int64_t items = llvm::any_of(ops, reduces) ? 1 : workgroups;
  return {.items = items, .work = LargestRow(ops) / items * kWorkPerElement};
}

void EmitRow(Frame& frame, const Ops& ops, int64_t items) {
  RowValues values(frame, frame.block());
  for (mlir::Operation* op : ops) values.Prepare(op);
  for (mlir::Operation* op : ops) {
    if (auto write = mlir::dyn_cast<ir::CacheWriteOp>(op)) values.WriteCache(write, items);
  }
  for (const auto [index, result] : llvm::enumerate(frame.results())) {
    if (mlir::isa<ir::CacheType>(result.getType()) || !llvm::is_contained(ops, result.getDefiningOp())) continue;
    values.Write(result, frame.Result(index), frame.block(), items);
  }
}

}  // namespace

Launch EmitRowKernel(Frame& frame) {
  Ops ops(llvm::make_pointer_range(frame.graph().without_terminator()));
  ops.erase(llvm::find_if(ops, llvm::IsaPred<ir::LinearOp>), ops.end());
  Launch launch = PlanRows(frame, ops);
  auto gather = mlir::dyn_cast<ir::GatherOp>(ops.front());
  launch.takes_ranges = gather && ops.size() == 1 && gather.hasOneIdPerRow();
  if (!launch.takes_ranges) {
    EmitRow(frame, ops, launch.items);
    return launch;
  }
  const Val unit = frame.Argument(gather.getIds()).Word(frame.block()) / kRowsPerUnit;
  If(frame.IsBound(unit), [&] { EmitRow(frame, ops, launch.items); });
  return launch;
}

}  // namespace gemcut::gpu
