// fused { ops }, or an op alone  =>  dispatch @kernel(inputs)
// Kernels with equal bodies are one function, so the code to generate does not grow with the number of layers.
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "mlir/IR/IRMapping.h"
#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// Copies `op` into a new function that is in no module yet. `inputs` receives the values to pass as its arguments.
FuncOp Outline(mlir::Operation* op, llvm::SetVector<mlir::Value>& inputs) {
  const auto body = InnerOps(op);
  llvm::SetVector<llvm::StringRef> kinds;
  for (mlir::Operation* inner : body) {
    if (!mlir::isa<ir::ReshapeOp>(inner)) kinds.insert(inner->getName().stripDialect());
    for (const mlir::Value operand : inner->getOperands()) {
      if (!llvm::is_contained(body, operand.getDefiningOp())) inputs.insert(operand);
    }
  }

  mlir::OpBuilder builder(op->getContext());
  const auto type = builder.getFunctionType(mlir::ValueRange(inputs.getArrayRef()).getTypes(), op->getResultTypes());
  auto kernel = FuncOp::create(builder, op->getLoc(), llvm::join(kinds, "."), type);
  kernel.setPrivate();
  ir::SetOnGpu(kernel, ir::IsOnGpu(op));
  builder.setInsertionPointToEnd(kernel.addEntryBlock());
  mlir::IRMapping mapping;
  mapping.map(inputs, kernel.getArguments());
  for (mlir::Operation* inner : body) {
    // The dispatch keeps the placement, so that all layers can share the kernel.
    mlir::Operation* copy = builder.clone(*inner, mapping);
    ir::SetOnGpu(copy, false);
    ir::SetLayer(copy, std::nullopt);
  }
  mlir::func::ReturnOp::create(
      builder, builder.getUnknownLoc(),
      llvm::map_to_vector(InnerResults(op), [&](mlir::Value value) { return mapping.lookup(value); }));
  return kernel;
}

bool AreEqual(FuncOp a, FuncOp b) {
  return a.getFunctionType() == b.getFunctionType() && ir::IsOnGpu(a) == ir::IsOnGpu(b) &&
         mlir::OperationEquivalence::isRegionEquivalentTo(&a.getBody(), &b.getBody(),
                                                          mlir::OperationEquivalence::IgnoreLocations);
}

}  // namespace

mlir::LogicalResult FormDispatches(FuncOp entry) {
  auto module = entry->getParentOfType<mlir::ModuleOp>();
  mlir::SymbolTable symbols(module);
  std::vector<FuncOp> kernels;
  llvm::copy_if(module.getOps<FuncOp>(), std::back_inserter(kernels), [](FuncOp f) { return f.isPrivate(); });

  for (mlir::Operation* op : OpsOf(entry)) {
    if (ir::IsWeightOp(op) || mlir::isa<ir::ReshapeOp, ir::DispatchOp>(op)) continue;
    llvm::SetVector<mlir::Value> inputs;
    FuncOp kernel = Outline(op, inputs);
    const auto equal = llvm::find_if(kernels, [&](FuncOp other) { return AreEqual(kernel, other); });
    if (equal == kernels.end()) {
      symbols.insert(kernel);
      kernels.push_back(kernel);
    } else {
      kernel.erase();
      kernel = *equal;
    }
    mlir::OpBuilder builder(op);
    auto dispatch = ir::DispatchOp::create(builder, op->getLoc(), op->getResultTypes(), kernel.getName(),
                                           inputs.getArrayRef(), nullptr);
    ir::CopyPlacement(op, dispatch);
    op->replaceAllUsesWith(dispatch);
    op->erase();
  }
  return mlir::success();
}

}  // namespace gemcut::passes
