// The row ops that depend on where a row stands among the others.
#include "backends/cpu/rowwise/row_ops.h"

namespace gemcut::cpu {

using kernel::F32;
using kernel::Fold;

void RowEmitter::EmitByPosition(ir::ByPositionOp op) {
  const Val position = LoadIndex(AddressOf(op.getPositions()));
  const Val index = Min(position / static_cast<int64_t>(op.getPeriod()), Width(op.getValues()) - 1);
  const Val value = Load(F32(), AddressOf(op.getValues()) + index * 4);
  Store(Place(op), value);
}

void RowEmitter::EmitLastPositions(ir::LastPositionsOp op) {
  const auto at = [&](mlir::Value indices, Val row) { return Load(kernel::Int(32), frame_.ArgumentRow(indices, row)); };
  const Val own = at(op.getSequences(), row_);
  const Vals last = Fold("row", row_ + 1, frame_.rows(), 1, {row_}, [&](Val row, Vals so_far) {
    return Vals{Select(Equal(at(op.getSequences(), row), own), row, so_far[0])};
  });
  const Val position = at(op.getPositions(), last[0]);
  const auto window = static_cast<int64_t>(op.getWindow());
  const Val reached = window == 0 ? position : Min(position, at(op.getPositions(), row_) + (window - 1));
  Store(Place(op), reached);
}

void RowEmitter::EmitJoinRows(ir::JoinRowsOp op) {
  const Val rows = AddressOf(op.getRows());
  const Val output = Place(op);
  ForEachHead(op, [&](Val head) {
    const Val row = Convert(kernel::Int(64), Load(kernel::Int(32), rows + head * 4));
    const Val source = frame_.ArgumentRow(op.getInput(), Max(row, 0));
    const Val to = output + head * HeadBytes(op);
    ForEachVector(Width(op), kRowLanes, [&](Val i, int lanes) {
      const Val x = LoadAt(source, i, lanes);
      StoreAt(to, i, Select(row < 0, kernel::Broadcast(F32(lanes), 0), x));
    });
  });
}

void RowEmitter::EmitPool(ir::PoolOp op) {
  const Val last = LoadIndex(AddressOf(op.getWanted()));
  const Val first = last - LoadIndex(frame_.ArgumentRow(op.getPositions(), last));
  const Val end = (op.getFirst() ? first : last) + 1;
  const Val output = Place(op);
  ForEachVector(Width(op), kRowLanes, [&](Val i, int lanes) {
    const Vals sum = Fold("row", first, end, 1, {kernel::Broadcast(F32(lanes), 0)}, [&](Val row, Vals so_far) {
      return Vals{so_far[0] + LoadAt(frame_.ArgumentRow(op.getInput(), row), i, lanes)};
    });
    StoreAt(output, i, sum[0] / Convert(F32(), end - first));
  });
}

}  // namespace gemcut::cpu
