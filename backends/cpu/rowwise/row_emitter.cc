// Places a row's values in memory, and picks the code for each op.
#include "backends/cpu/rowwise/row_ops.h"
#include "backends/kernel/listing.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut::cpu {

Val RowEmitter::InColumns(mlir::Type type, Val row_address) const {
  if (!columns_) return row_address;
  const int64_t width = ir::LastAxis(type);
  const Val head = ir::HeadCount(type) == 1 ? row_address : row_address + columns_->head * SpanBytes(type, width);
  if (width == 1) return head;
  return head + (ir::IsQuantized(type) ? columns_->first / ir::kQ8BlockSize * Q8Block::kBytes : columns_->first * 4);
}

Val RowEmitter::AddressOf(mlir::Value value) {
  value = ir::Unreshaped(value);
  if (mlir::isa<mlir::BlockArgument>(value)) return InColumns(value.getType(), frame_.ArgumentRow(value, row_));
  return addresses_.at(value);
}

Val RowEmitter::Place(mlir::Value result) {
  const mlir::Type type = result.getType();
  for (const auto [index, returned] : llvm::enumerate(frame_.graph().getTerminator()->getOperands())) {
    if (ir::Unreshaped(returned) != result) continue;
    placed_results_.insert(index);
    return addresses_[result] = InColumns(type, frame_.ResultRow(index, row_));
  }
  GEMCUT_CHECK(!ir::HasKeys(type));
  return addresses_[result] =
             frame_.Allocate(kernel::NameInKernel(result), SpanBytes(type, Heads(result) * Width(result)));
}

int64_t RowEmitter::Width(mlir::Value value) const {
  const auto type = mlir::cast<mlir::RankedTensorType>(value.getType());
  if (columns_ && ir::LastAxis(type) != 1) return columns_->count;
  return type.getRank() == 1 && !ir::IsWeight(type) ? 1 : ir::LastAxis(type);
}

int64_t RowEmitter::Heads(mlir::Value value) const { return columns_ ? 1 : ir::HeadCount(value.getType()); }

Val RowEmitter::HeadBytes(mlir::Value value) const {
  if (ir::IsWeight(value.getType())) return 0;
  return ir::HasKeys(value.getType()) ? frame_.keys() * 4 : Val(Width(value) * 4);
}

void RowEmitter::ForEachHead(mlir::Value value, llvm::function_ref<void(Val head)> body) const {
  Heads(value) == 1 ? body(0) : kernel::For("head", 0, Heads(value), 1, body);
}

void RowEmitter::Copy(mlir::Type type, Val from, Val to) const {
  const auto copy = [&](Val word, int lanes) { Store(to + word * 4, Load(kernel::Int(32, lanes), from + word * 4)); };
  if (ir::HasKeys(type))
    return kernel::For("element", 0, frame_.RowStride(type) / 4, kRowLanes, [&](Val i) { copy(i, kRowLanes); });
  const int64_t bytes = columns_ ? SpanBytes(type, columns_->count) : RowBytes(type);
  ForEachVector(bytes / 4, kRowLanes, copy);
}

void RowEmitter::Emit(mlir::Operation* op) {
  if (op->hasTrait<ir::Pointwise>()) return EmitPointwise(op);
  llvm::TypeSwitch<mlir::Operation*>(op)
      .Case([](ir::ReshapeOp) {})
      .Case([&](ir::SelectRowsOp select) {
        const Val source_row = LoadIndex(AddressOf(select.getWanted()));
        const Val source = frame_.ArgumentRow(select.getInput(), source_row);
        Copy(select.getType(), source, Place(select));
      })
      .Case([&](ir::TakeHeadOp take) {
        const Val source =
            AddressOf(take.getInput()) + HeadBytes(take.getInput()) * static_cast<int64_t>(take.getHead());
        Copy(take.getType(), source, Place(take));
      })
      .Case([&](ir::MeanOp mean) { EmitMean(mean); })
      .Case([&](ir::NormOpInterface norm) { EmitNorm(norm); })
      .Case([&](ir::HadamardOp rotation) { EmitHadamard(rotation); })
      .Case([&](ir::QuantizeOp quantize) { EmitQuantize(quantize); })
      .Case([&](ir::GatherOp gather) { EmitGather(gather); })
      .Case([&](ir::PermuteOp permute) { EmitPermute(permute); })
      .Case([&](ir::LinearOp update) { EmitLowRankUpdate(update); })
      .Case([&](ir::RouteOp route) { EmitRoute(route); })
      .Case([&](ir::SumHeadsOp sum) { EmitSumHeads(sum); })
      .Case([&](ir::ByPositionOp lookup) { EmitByPosition(lookup); })
      .Case([&](ir::LastPositionsOp last) { EmitLastPositions(last); })
      .Case([&](ir::JoinRowsOp join) { EmitJoinRows(join); })
      .Case([&](ir::PoolOp pool) { EmitPool(pool); })
      .Case([&](ir::RopeAnglesOp angles) { EmitRopeAngles(angles); })
      .Case([&](ir::RopeOp rope) { EmitRope(rope); })
      .Case([&](ir::CacheWriteOp write) { EmitCacheWrite(write); })
      .Case([&](ir::MaskOp mask) { EmitMask(mask); })
      .Case([&](ir::SoftmaxOp softmax) { EmitSoftmax(softmax); })
      .Case([&](ir::MergePartsOp merge) { EmitMergeParts(merge); })
      .Default([](mlir::Operation* other) { Bug(Cat("no row code for ", other->getName().getStringRef().str())); });
}

void RowEmitter::Finish() {
  for (const auto [index, returned] : llvm::enumerate(frame_.graph().getTerminator()->getOperands())) {
    if (mlir::isa<ir::CacheType>(returned.getType()) || placed_results_.contains(index)) continue;
    if (columns_ && !addresses_.contains(returned)) continue;  // It comes from another projection.
    const Val source = AddressOf(returned);
    Copy(returned.getType(), source, InColumns(returned.getType(), frame_.ResultRow(index, row_)));
  }
}

Grid EmitRowKernel(Frame& frame) {
  const auto writes = llvm::to_vector(frame.graph().getOps<ir::CacheWriteOp>());
  const int64_t rows = writes.empty() ? frame.schedule().rows_per_item : frame.schedule().kv_rows_per_item;
  const Grid grid{.rows_per_item = rows, .subitems = frame.schedule().rows_per_item};
  const Val start = frame.item() * rows;
  const Val end = Min(start + rows, frame.rows());
  Val subitems = frame.subitems();
  for (ir::CacheWriteOp write : writes) {  // The keys of one sequence share cache lines, so they stay with one thread.
    if (!mlir::isa<mlir::BlockArgument>(write.getSequences())) continue;
    const Val sequence = LoadIndex(frame.ArgumentRow(write.getSequences(), start));
    subitems = Select(Equal(sequence, LoadIndex(frame.ArgumentRow(write.getSequences(), end - 1))), 1, subitems);
  }
  const Val each = (end - start + subitems - 1) / subitems;
  const Val first = start + frame.subitem() * each;
  kernel::For("row", first, Min(first + each, end), 1, [&](Val row) {
    RowEmitter emitter(frame, row);
    for (mlir::Operation& op : frame.graph().without_terminator()) emitter.Emit(&op);
    emitter.Finish();
  });
  return grid;
}

}  // namespace gemcut::cpu
