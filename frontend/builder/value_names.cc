#include "frontend/builder/value_names.h"

#include "ir/dialect/layer_names.h"
#include "runtime/platform/status.h"

namespace gemcut {

void NameValues(mlir::func::FuncOp entry, const llvm::DenseSet<mlir::Value>& outputs) {
  llvm::StringMap<int> counts;
  bool is_past_tied_head = false;
  for (mlir::Operation& op : entry.front().without_terminator()) {
    std::string module = ir::ShortName(ir::NameOf(op.getLoc()));
    if (module.ends_with("embed_tokens")) {
      is_past_tied_head |= mlir::isa<ir::LinearOp>(op);
      if (is_past_tied_head) module = "lm_head";
    }
    ir::Names names;
    for (const mlir::OpResult result : op.getResults()) {
      std::string kind = op.getName().stripDialect().str();
      if (mlir::isa<ir::RouteOp>(op)) kind = result.getResultNumber() == 0 ? "choices" : "shares";
      std::string name = outputs.contains(result) ? module : Cat(module, module.empty() ? "" : ".", kind);
      if (auto load = mlir::dyn_cast<ir::LoadOp>(op)) name = ir::ShortName(load.getWeight().str());
      const int count = ++counts[name];
      names.push_back(count == 1 ? name : Cat(name, "_", count));
    }
    op.setLoc(ir::Named(op.getLoc(), names));
  }
}

}  // namespace gemcut
