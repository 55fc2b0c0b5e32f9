#include "backends/cpu/matmul/strips.h"

#include "backends/cpu/matmul/matmul.h"
#include "backends/cpu/panels/layout.h"
#include "backends/cpu/rowwise/row_ops.h"
#include "llvm/ADT/SetVector.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::If;

llvm::SetVector<int64_t> Widths(ir::LinearOp linear) {
  llvm::SetVector<int64_t> widths;
  for (const mlir::Type output : linear.getResultTypes()) widths.insert(ir::LastAxis(output));
  return widths;
}

RowEmitter EmitterFor(Frame& frame, ir::LinearOp linear, const StripRows& rows, Val i, RowEmitter::Columns columns) {
  if (!linear.getChoices()) return {frame, rows.first + i, columns};
  const int64_t chosen = ir::LastAxis(linear.getChoices().getType());
  const Val slot = Load(kernel::Int(64), rows.slots + i * 8);
  columns.head = slot % chosen;
  return {frame, slot / chosen, columns};
}

void EmitProjections(Frame& frame, ir::LinearOp linear, int64_t width, Val first_output, int at_once,
                     const StripRows& rows) {
  StripProduct product{
      .input = linear.getInput(), .row_count = rows.count, .first_output = first_output, .width = at_once};
  if (linear.getChoices()) {
    product.input_offsets = rows.inputs;
    product.first_output = first_output + rows.expert * RoundUp(width, kStripRows);
  } else {
    product.first_row = rows.first;
  }
  llvm::SmallVector<std::pair<mlir::Value, Val>> projections;
  for (const auto [matrix, output] : llvm::zip(linear.getWeights(), linear.getOutputs())) {
    if (ir::LastAxis(output.getType()) != width) continue;
    product.matrix = matrix;
    product.sums = frame.Allocate("sums", frame.schedule().block_rows * kStripRows * 4);
    EmitStripProduct(frame, product);
    projections.emplace_back(output, product.sums);
  }

  const auto emit_epilogue = [&](int64_t outputs) {
    kernel::For("row", 0, rows.count, 1, [&](Val i) {
      RowEmitter emitter = EmitterFor(frame, linear, rows, i, {first_output, outputs});
      for (const auto& [output, sums] : projections) emitter.Bind(output, sums + i * (kStripRows * 4));
      for (mlir::Operation& op : llvm::drop_begin(frame.graph().without_terminator())) {
        if (ir::LastAxis(op.getResult(0).getType()) == width) emitter.Emit(&op);
      }
      emitter.Finish();
    });
  };
  const int64_t rest = width % at_once;
  if (rest == 0) return emit_epilogue(at_once);
  If(first_output < width - rest, [&] { emit_epilogue(at_once); }, [&] { emit_epilogue(rest); });
}

}  // namespace

int64_t StripCount(ir::LinearOp linear) {
  int64_t strips = 0;
  for (const int64_t width : Widths(linear)) strips += CeilDiv(width, kStripRows);
  return strips;
}

void EmitStrip(Frame& frame, ir::LinearOp linear, Val strip, const StripRows& rows, const StripPart& part) {
  int64_t first_strip = 0;
  for (const int64_t width : Widths(linear)) {
    const Val first_output = (strip - first_strip) * kStripRows + part.first;
    const Val has_begun = first_output >= 0;
    If(has_begun & (first_output < width),
       [&] { EmitProjections(frame, linear, width, first_output, part.width, rows); });
    first_strip += CeilDiv(width, kStripRows);
  }
}

}  // namespace gemcut::cpu
