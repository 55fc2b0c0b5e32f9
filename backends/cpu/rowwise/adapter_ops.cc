// A LoRA adapter's second linear, inside the epilogue of the linear that it updates. Its rank is so low that sending
// its outputs through memory would take longer than computing them.
#include "backends/cpu/panels/layout.h"
#include "backends/cpu/rowwise/row_ops.h"
#include "backends/cpu/simd/panel_reader.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {

// The sums take their terms as the linear's own kernel would, and so have the same bits.
void RowEmitter::EmitLowRankUpdate(ir::LinearOp op) {
  const Target& target = frame_.target();
  const ir::MatrixType type = op.getFirstMatrixType();
  const Columns& columns = columns_.value();
  const int64_t vectors = CeilDiv(columns.count, target.lanes);
  const Val matrix = frame_.Argument(op.getWeights().front());
  const Val input = frame_.ArgumentRow(op.getInput(), row_);
  const Val slot = LoadIndex(frame_.ArgumentRow(op.getChoices(), row_));
  const Val first = slot * RoundUp(type.getRows(), kStripRows) + columns.first;
  const int64_t input_bytes = PanelLayout(type.getEncoding()).PanelBytes(kStripRows / kPanelRows);  // Of a strip.
  const Val next_strip = matrix + (first / kStripRows + 1) * (type.getColumns() * input_bytes);
  const Vals zeros(vectors, kernel::Broadcast(kernel::F32(target.lanes), 0));
  const Vals sums = kernel::Fold("rank", 0, type.getColumns(), 1, zeros, [&](Val k, Vals so_far) {
    for (int64_t at = 0; at < input_bytes; at += kCacheLineBytes) kernel::Prefetch(next_strip + k * input_bytes + at);
    const Val x = Load(kernel::F32(), input + k * 4);
    for (int64_t v = 0; v < vectors; ++v) {
      const BlockReader block(target, type, matrix, first + v * target.lanes, target.lanes, k);
      so_far[v] = MultiplyAdd(target, block.Weight(0), x, so_far[v]);
    }
    return so_far;
  });
  const Val result = frame_.Allocate("result", vectors * target.lanes * 4);
  for (int64_t v = 0; v < vectors; ++v) StoreAt(result, v * target.lanes, sums[v]);
  Bind(op.getResult(0), result);
}

}  // namespace gemcut::cpu
