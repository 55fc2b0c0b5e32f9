// linear(x, quantized weights)  =>  linear(quantize(x), quantized weights)
// The products become integer dot products. Each input is rounded once, however many linears read it.
#include "ir/attributes.h"
#include "passes/rewriting.h"

namespace gemcut::passes {

mlir::LogicalResult QuantizeActivations(FuncOp entry) {
  const auto activations = entry->getAttrOfType<mlir::StringAttr>(ir::kActivationsAttr);
  if (activations && activations != "int8") return mlir::success();

  const auto is_quantized = [](mlir::Type type) { return mlir::cast<ir::MatrixType>(type).getEncoding().quantized(); };
  llvm::DenseMap<mlir::Value, mlir::Value> rounded;
  for (auto linear : entry.getOps<ir::LinearOp>()) {
    const auto input = linear.getInput();
    if (ir::IsQuantized(input.getType()) || !llvm::all_of(linear.getWeights().getTypes(), is_quantized)) continue;
    mlir::Value& quantized = rounded[input];
    if (!quantized) {
      mlir::OpBuilder builder(entry.getContext());
      builder.setInsertionPointAfterValue(input);  // Next to its producer, whose kernel it can join.
      const mlir::Type type = input.getType().clone(builder.getType<ir::Q8Type>());
      quantized = ir::QuantizeOp::create(builder, linear.getLoc(), type, input);
    }
    linear.getInputMutable().assign(quantized);
  }
  return mlir::success();
}

}  // namespace gemcut::passes
