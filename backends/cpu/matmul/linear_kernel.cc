// A work item takes a block of rows and one strip of outputs.
#include "backends/cpu/matmul/strips.h"
#include "backends/cpu/simd/kernels.h"

namespace gemcut::cpu {

Grid EmitLinearKernel(Frame& frame) {
  auto linear = mlir::cast<ir::LinearOp>(frame.graph().front());
  const int64_t strips = StripCount(linear);
  const Val first_row = frame.item() / strips * kBlockRows;
  EmitStrip(frame, linear, frame.item() % strips,
            {.count = Min(frame.rows() - first_row, kBlockRows), .first = first_row});
  return {.rows_per_item = kBlockRows, .items_per_block = strips};
}

}  // namespace gemcut::cpu
