// A work item takes a block of rows and one strip of outputs.
#include "backends/cpu/matmul/kernels.h"
#include "backends/cpu/matmul/strips.h"

namespace gemcut::cpu {

Grid EmitLinearKernel(Frame& frame) {
  auto linear = mlir::cast<ir::LinearOp>(frame.graph().front());
  const int64_t block_rows = frame.schedule().block_rows;
  const int64_t strips = StripCount(linear);
  const Val first_row = frame.item() / strips * block_rows;
  EmitStrip(frame, linear, frame.item() % strips,
            {.count = Min(frame.rows() - first_row, block_rows), .first = first_row});
  return {.rows_per_item = block_rows, .items_per_block = strips};
}

}  // namespace gemcut::cpu
