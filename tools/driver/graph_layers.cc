#include "tools/driver/graph_layers.h"

#include "ir/dialect/names.h"
#include "ir/dialect/values.h"
#include "llvm/ADT/StringSet.h"
#include "mlir/IR/IRMapping.h"

namespace gemcut {
namespace {

void EraseUnusedSymbols(mlir::ModuleOp module) {
  llvm::StringSet<> used;
  module.walk([&](ir::LoadOp load) { used.insert(load.getWeight()); });
  module.walk([&](ir::DispatchOp dispatch) { used.insert(dispatch.getKernel()); });
  for (mlir::Operation& op : llvm::make_early_inc_range(*module.getBody())) {
    auto function = mlir::dyn_cast<mlir::func::FuncOp>(op);
    const bool may_go = function ? function.isPrivate() : mlir::isa<ir::WeightOp>(op);
    if (may_go && !used.contains(mlir::SymbolTable::getSymbolName(&op).getValue())) op.erase();
  }
}

void Narrow(mlir::func::FuncOp entry, const std::set<int64_t>& layers) {
  llvm::SetVector<mlir::Operation*> kept;
  llvm::StringSet<> names;
  for (mlir::Operation& op : entry.front().without_terminator()) {
    std::set<int64_t> own = ir::LayersOf(&op);
    if (own.empty()) own = {ir::LayerOf(&op).value_or(-1)};
    if (llvm::none_of(own, [&](int64_t layer) { return layers.contains(layer); })) continue;
    kept.insert(&op);
    op.walk([&](mlir::Operation* inner) { names.insert_range(ir::ResultNames(inner)); });
  }
  const auto is_kept = [&](mlir::Operation* op) {
    return op != nullptr && kept.contains(entry.front().findAncestorOpInBlock(*op));
  };

  mlir::OpBuilder builder(entry);
  auto part = mlir::func::FuncOp::create(builder, entry.getLoc(), entry.getName(), builder.getFunctionType({}, {}));
  builder.setInsertionPointToEnd(part.addEntryBlock());
  mlir::IRMapping mapping;
  llvm::SmallVector<mlir::Value> results;
  for (mlir::Operation* op : kept) {
    op->walk([&](mlir::Operation* inner) {
      for (const mlir::Value operand : inner->getOperands()) {
        if (is_kept(operand.getDefiningOp()) || mapping.contains(operand)) continue;
        std::string name = ir::NameOf(operand);
        while (name.empty() || !names.insert(name).second) name += "_in";
        mapping.map(operand,
                    part.front().addArgument(operand.getType(), mlir::NameLoc::get(builder.getStringAttr(name))));
      }
    });
    builder.clone(*op, mapping);
    for (const mlir::Value result : op->getResults()) {
      if (!llvm::all_of(result.getUsers(), is_kept)) results.push_back(mapping.lookup(result));
    }
  }
  auto last = mlir::func::ReturnOp::create(builder, builder.getUnknownLoc(), results);
  part.setType(builder.getFunctionType(part.front().getArgumentTypes(), last.getOperandTypes()));
  entry.erase();
}

}  // namespace

mlir::OwningOpRef<mlir::ModuleOp> OnlyLayers(mlir::ModuleOp module, const std::set<int64_t>& layers) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = module.clone();
  for (const mlir::func::FuncOp entry : ir::EntryPoints(*copy)) Narrow(entry, layers);
  EraseUnusedSymbols(*copy);
  return copy;
}

void EraseUnused(mlir::ModuleOp module) {
  for (mlir::func::FuncOp entry : ir::EntryPoints(module)) {
    for (mlir::Operation& op : llvm::make_early_inc_range(llvm::reverse(entry.front()))) {
      if (mlir::isOpTriviallyDead(&op)) op.erase();
    }
  }
  EraseUnusedSymbols(module);
}

}  // namespace gemcut
