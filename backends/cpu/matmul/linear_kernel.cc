// A work item takes a block of rows and one strip of outputs. A narrow matrix has too few strips for many threads, so
// the runtime may cut each item into subitems. The subitems of a few rows divide the outputs, and those of many divide
// the rows.
#include "backends/cpu/matmul/kernels.h"
#include "backends/cpu/matmul/strips.h"

namespace gemcut::cpu {

Grid EmitLinearKernel(Frame& frame) {
  auto linear = mlir::cast<ir::LinearOp>(frame.graph().front());
  const Schedule& schedule = frame.schedule();
  const int64_t strips = StripCount(linear);
  const Val strip = frame.item() % strips;
  const Val first_row = frame.item() / strips * schedule.block_rows;
  const Val rows = Min(frame.rows() - first_row, schedule.block_rows);
  Grid grid = {.rows_per_item = schedule.block_rows, .items_per_block = strips};
  const int64_t item_weights = kStripRows * ir::LastAxis(linear.getInput().getType());
  if (strips >= schedule.enough_strips || item_weights < schedule.min_weights_to_cut) {
    EmitStrip(frame, linear, strip, {.count = rows, .first = first_row});
    return grid;
  }

  const auto takes_blocks = [](mlir::Operation& op) { return mlir::isa<ir::QuantizeOp, ir::HadamardOp>(op); };
  const int narrow = llvm::any_of(frame.graph(), takes_blocks) ? ir::kQ8BlockSize : kPanelRows;
  grid.subitems = kStripRows / narrow;
  const Val is_cut = frame.subitems() > 1;
  kernel::If(
      is_cut & (rows <= schedule.narrow_strip_rows),
      [&] { EmitStrip(frame, linear, strip, {.count = rows, .first = first_row}, {frame.subitem() * narrow, narrow}); },
      [&] {
        const Val grain = frame.subitems() * schedule.row_grain;
        const Val each = (rows + grain - 1) / grain * schedule.row_grain;
        const Val skipped = frame.subitem() * each;
        kernel::If(skipped < rows, [&] {
          EmitStrip(frame, linear, strip, {.count = Min(rows - skipped, each), .first = first_row + skipped});
        });
      });
  return grid;
}

}  // namespace gemcut::cpu
