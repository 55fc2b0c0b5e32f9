// linear(x, quantized weights)  =>  linear(quantize(x), quantized weights)
// The products become integer dot products. Each input is quantized once, however many linears read it. In a QAT model,
// an input that a round_div has rounded is only narrowed to i8. Other inputs ahead of a round_div stay f32, because it
// would magnify their small error into a whole quantization step.
#include "ir/dialect/attributes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// This many products of -128 and -128 would overflow an i32.
constexpr int64_t kTooManyI8Columns = 1 << 17;

// The op that computed a linear's input, before any rows were selected.
template <typename Op>
Op SourceOfInput(ir::LinearOp linear) {
  auto select = linear.getInput().getDefiningOp<ir::SelectRowsOp>();
  return (select ? mlir::Value(select.getInput()) : mlir::Value(linear.getInput())).template getDefiningOp<Op>();
}

// The element type in which the linear should read its input, or null for f32.
mlir::Type InputElements(ir::LinearOp linear, mlir::Operation* last_rounding) {
  const auto all_weights = [&](bool (Encoding::*are)() const) {
    return llvm::all_of(linear.getMatrixTypes(), [&](ir::MatrixType type) { return (type.getEncoding().*are)(); });
  };
  mlir::Builder builder(linear.getContext());
  if (SourceOfInput<ir::RoundDivOp>(linear)) {
    const bool sums_fit = ir::LastAxis(linear.getInput().getType()) < kTooManyI8Columns;
    return sums_fit && all_weights(&Encoding::is_unscaled_integer) ? builder.getI8Type() : mlir::Type();
  }
  if (last_rounding != nullptr && linear->isBeforeInBlock(last_rounding)) return {};
  if (!all_weights(&Encoding::has_integer_codes)) return {};
  auto rotation = SourceOfInput<ir::HadamardOp>(linear);
  const bool is_flat = linear.getInput().getType().getRank() == 2;
  if (rotation && rotation.getOneScale() && is_flat && !ir::IsOnGpu(linear)) return builder.getType<ir::Q8RowType>();
  return builder.getType<ir::Q8Type>();
}

}  // namespace

mlir::LogicalResult QuantizeActivations(FuncOp entry) {
  const auto activations = entry->getAttrOfType<mlir::StringAttr>(ir::kActivationsAttr);
  if (activations && activations != "int8") return mlir::success();

  mlir::Operation* last_rounding = nullptr;
  for (auto rounding : entry.getOps<ir::RoundDivOp>()) last_rounding = rounding;

  // Indexed by IsOnGpu, as the devices' layouts differ.
  std::array<llvm::DenseMap<mlir::Value, mlir::Value>, 2> rounded;
  for (auto linear : entry.getOps<ir::LinearOp>()) {
    const auto input = linear.getInput();
    const mlir::Type elements = InputElements(linear, last_rounding);
    if (!elements || ir::IsQuantized(input.getType())) continue;
    const bool on_gpu = ir::IsOnGpu(linear);
    mlir::Value& quantized = rounded[on_gpu][input];
    if (!quantized) {
      mlir::OpBuilder builder(linear);
      // The quantize goes next to the input's producer, whose kernel it can then join.
      mlir::Operation* producer = input.getDefiningOp();
      if (producer == nullptr || ir::IsOnGpu(producer) == on_gpu) builder.setInsertionPointAfterValue(input);
      const mlir::Location location = ir::NamedAfter(linear.getLoc(), input, {".int8"});
      quantized = ir::QuantizeOp::create(builder, location, input.getType().clone(elements), input);
      ir::CopyPlacement(linear, quantized.getDefiningOp());
    }
    linear.getInputMutable().assign(quantized);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
