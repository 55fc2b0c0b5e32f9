// linear(x, quantized weights)  =>  linear(quantize(x), quantized weights)
// The products become integer dot products. Each input is rounded once, however many linears read it, and one that the
// model has already rounded is not rounded again. Nor is one ahead of a rounding of the model's own, which would turn
// its small error into whole steps.
#include "ir/dialect/attributes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// This many products of -128 and -128 would overflow an i32.
constexpr int64_t kTooManyWholeColumns = 1 << 17;

bool HoldsInt8(mlir::Value value) {
  if (auto select = value.getDefiningOp<ir::SelectRowsOp>()) value = select.getInput();
  return value.getDefiningOp<ir::RoundDivOp>() != nullptr;
}

// The element type in which the linear should read its input, or null for f32.
mlir::Type InputElements(ir::LinearOp linear, mlir::Operation* last_rounding) {
  const auto all_weights = [&](bool (Encoding::*are)() const) {
    return llvm::all_of(linear.getWeights().getTypes(),
                        [&](mlir::Type type) { return (mlir::cast<ir::MatrixType>(type).getEncoding().*are)(); });
  };
  mlir::Builder builder(linear.getContext());
  if (HoldsInt8(linear.getInput())) {
    const bool sums_fit = ir::LastAxis(linear.getInput().getType()) < kTooManyWholeColumns;
    return sums_fit && all_weights(&Encoding::whole) ? builder.getI8Type() : mlir::Type();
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

  std::array<llvm::DenseMap<mlir::Value, mlir::Value>, 2> rounded;  // For each device, as their layouts differ.
  for (auto linear : entry.getOps<ir::LinearOp>()) {
    const auto input = linear.getInput();
    const mlir::Type elements = InputElements(linear, last_rounding);
    if (!elements || ir::IsQuantized(input.getType())) continue;
    const bool on_gpu = ir::IsOnGpu(linear);
    mlir::Value& quantized = rounded[on_gpu][input];
    if (!quantized) {
      mlir::OpBuilder builder(linear);
      // Next to its producer, whose kernel it can join.
      mlir::Operation* producer = input.getDefiningOp();
      if (producer == nullptr || ir::IsOnGpu(producer) == on_gpu) builder.setInsertionPointAfterValue(input);
      const mlir::Location location = ir::NamedAfter(linear.getLoc(), input, {".int8"});
      quantized = ir::QuantizeOp::create(builder, location, input.getType().clone(elements), input);
      ir::SetOnGpu(quantized.getDefiningOp(), on_gpu);
    }
    linear.getInputMutable().assign(quantized);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
