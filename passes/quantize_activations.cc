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

bool HoldsInt8(mlir::Value value) {
  if (auto select = value.getDefiningOp<ir::SelectRowsOp>()) value = select.getInput();
  return value.getDefiningOp<ir::RoundDivOp>() != nullptr;
}

// The element type in which the linear should read its input, or null for f32.
mlir::Type InputElements(ir::LinearOp linear, mlir::Operation* last_rounding) {
  const auto all_weights = [&](bool (Encoding::*are)() const) {
    return llvm::all_of(linear.getMatrixTypes(), [&](ir::MatrixType type) { return (type.getEncoding().*are)(); });
  };
  mlir::Builder builder(linear.getContext());
  if (HoldsInt8(linear.getInput())) {
    const bool sums_fit = ir::LastAxis(linear.getInput().getType()) < kTooManyI8Columns;
    return sums_fit && all_weights(&Encoding::is_unscaled_integer) ? builder.getI8Type() : mlir::Type();
  }
  if (last_rounding != nullptr && linear->isBeforeInBlock(last_rounding)) return {};
  return all_weights(&Encoding::has_integer_codes) ? builder.getType<ir::Q8Type>() : mlir::Type();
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
