// A work item takes a block of rows and one strip of outputs. Parts of the same width are computed together, strip by
// strip, so that an epilogue can combine them.
#include "backends/cpu/kernels.h"
#include "backends/cpu/matmul.h"
#include "backends/cpu/panels/layout.h"
#include "backends/cpu/row_ops.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::If;

// A multiple of every tile's rows.
constexpr int64_t kBlockRows = 264;

void EmitStrip(Frame& frame, ir::LinearOp linear, int64_t width, StripProduct strip) {
  llvm::SmallVector<std::pair<mlir::Value, Val>> parts;
  strip.input = linear.getInput();
  for (const auto [matrix, output] : llvm::zip(linear.getWeights(), linear.getOutputs())) {
    if (ir::LastAxis(output.getType()) != width) continue;
    strip.matrix = matrix;
    strip.sums = frame.Allocate(kBlockRows * kStripRows * 4);
    EmitStripProduct(frame, strip);
    parts.emplace_back(output, strip.sums);
  }

  const auto emit_epilogue = [&](int64_t outputs) {
    kernel::For(0, strip.row_count, 1, [&](Val row) {
      RowEmitter emitter(frame, strip.first_row + row, {{strip.first_output, outputs}});
      for (const auto& [output, sums] : parts) emitter.Bind(output, sums + row * (kStripRows * 4));
      for (mlir::Operation& op : llvm::drop_begin(frame.graph().without_terminator())) {
        if (ir::LastAxis(op.getResult(0).getType()) == width) emitter.Emit(&op);
      }
      emitter.Finish();
    });
  };
  const int64_t rest = width % kStripRows;
  if (rest == 0) return emit_epilogue(kStripRows);
  If(strip.first_output < width - rest, [&] { emit_epilogue(kStripRows); }, [&] { emit_epilogue(rest); });
}

}  // namespace

Grid EmitLinearKernel(Frame& frame) {
  auto linear = mlir::cast<ir::LinearOp>(frame.graph().front());
  llvm::MapVector<int64_t, int64_t> first_strips;  // By width.
  int64_t strips = 0;
  for (const mlir::Type output : linear.getResultTypes()) {
    const int64_t width = ir::LastAxis(output);
    if (first_strips.try_emplace(width, strips).second) strips += CeilDiv(width, kStripRows);
  }

  const Val first_row = frame.item() / strips * kBlockRows;
  const Val row_count = Min(frame.rows() - first_row, kBlockRows);
  for (const auto [width, first_strip] : first_strips) {
    const Val first_output = (frame.item() % strips - first_strip) * kStripRows;
    const Val has_begun = first_output >= 0;
    If(has_begun & (first_output < width), [&] {
      EmitStrip(frame, linear, width, {.first_row = first_row, .row_count = row_count, .first_output = first_output});
    });
  }
  return {.rows_per_item = kBlockRows, .items_per_block = strips};
}

}  // namespace gemcut::cpu
