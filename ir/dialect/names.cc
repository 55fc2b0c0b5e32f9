#include "ir/dialect/names.h"

#include "ir/dialect/layer_names.h"
#include "ir/dialect/values.h"

namespace gemcut::ir {
namespace {

llvm::SmallVector<mlir::NameLoc> PartsOf(mlir::Location location) {
  llvm::SmallVector<mlir::NameLoc> parts;
  location->walk([&](mlir::Location inner) {
    const auto part = mlir::dyn_cast<mlir::NameLoc>(inner);
    if (part) parts.push_back(part);
    return part ? mlir::WalkResult::skip() : mlir::WalkResult::advance();
  });
  return parts;
}

// A dump that was edited by hand may have too few names or too many, and then all are dropped.
Names NamesIn(mlir::Location location, size_t count) {
  Names names;
  for (const mlir::NameLoc part : PartsOf(location)) names.push_back(NameOf(part.getChildLoc()));
  return names.size() == count ? names : Names(count);
}

llvm::SmallVector<mlir::Value> ValuesOf(mlir::func::FuncOp kernel) {
  llvm::SmallVector<mlir::Value> values;
  for (mlir::Operation& op : kernel.front()) llvm::append_range(values, op.getResults());
  return values;
}

Names DispatchResultNames(DispatchOp dispatch) {
  auto kernel = KernelOf(dispatch);
  Names names(dispatch.getNumResults());
  if (!kernel || kernel.empty()) return names;
  const Names inside = NamesInside(dispatch, kernel);
  for (const auto& [value, inner_name] : llvm::zip(ValuesOf(kernel), inside)) {
    for (const auto [name, result] : llvm::zip(names, kernel.front().back().getOperands())) {
      if (result == value) name = inner_name;
    }
  }
  return names;
}

std::string ArgumentName(mlir::BlockArgument argument) {
  auto entry = mlir::dyn_cast<mlir::func::FuncOp>(argument.getOwner()->getParentOp());
  if (!entry || !IsDeclared(entry)) return "";
  const auto [kind, inputs, outputs, caches] = DeclarationOf(entry);
  const size_t number = argument.getArgNumber();
  return number < inputs.size() ? inputs[number] : caches[number - inputs.size()];
}

}  // namespace

std::string NameOf(mlir::Location location) {
  const auto name = location->findInstanceOf<mlir::NameLoc>();
  return name ? name.getName().str() : "";
}

mlir::Location Named(mlir::Location location, llvm::ArrayRef<std::string> names) {
  mlir::Builder builder(location.getContext());
  const mlir::StringAttr module = builder.getStringAttr(NameOf(location));
  return builder.getFusedLoc(llvm::map_to_vector(names, [&](const std::string& name) -> mlir::Location {
    return mlir::NameLoc::get(module, mlir::NameLoc::get(builder.getStringAttr(name)));
  }));
}

mlir::Location NamedAfter(mlir::Location location, mlir::Value source, llvm::ArrayRef<std::string_view> endings) {
  const std::string stem = NameOf(source);
  const auto parts = PartsOf(location);
  if (stem.empty() || parts.empty() || NameOf(parts.front().getChildLoc()).empty()) return location;
  return Named(location, llvm::map_to_vector(endings, [&](std::string_view end) { return stem + std::string(end); }));
}

Names NamesInside(DispatchOp dispatch, mlir::func::FuncOp kernel) {
  return NamesIn(dispatch.getLoc(), ValuesOf(kernel).size());
}

Names ResultNames(mlir::Operation* op) {
  if (auto dispatch = mlir::dyn_cast<DispatchOp>(op)) return DispatchResultNames(dispatch);
  auto fused = mlir::dyn_cast<FusedOp>(op);
  if (!fused) return NamesIn(op->getLoc(), op->getNumResults());
  Names names;
  for (const mlir::Value value : fused.getYielded()) names.push_back(NameOf(value));
  return names;
}

std::string NameOf(mlir::Value value) {
  const auto result = mlir::dyn_cast<mlir::OpResult>(value);
  if (!result) return ArgumentName(mlir::cast<mlir::BlockArgument>(value));
  return ResultNames(result.getOwner())[result.getResultNumber()];
}

std::set<int64_t> LayersOf(mlir::Operation* op) {
  std::set<int64_t> layers;
  for (const mlir::NameLoc part : PartsOf(op->getLoc())) {
    if (const std::optional<int64_t> layer = LayerIn(part.getName().str())) layers.insert(*layer);
  }
  return layers;
}

// A kernel serves many layers, so the names of its values leave the layer out.
void SuggestResultNames(mlir::Operation* op, mlir::OpAsmSetValueNameFn suggest) {
  auto function = op->getParentOfType<mlir::func::FuncOp>();
  const Names names = ResultNames(op);
  for (const auto& [result, full_name] : llvm::zip(op->getResults(), names)) {
    llvm::StringRef name = full_name;
    if (function && function.isPrivate() && name.starts_with("layer")) name = name.split('.').second;
    if (!name.empty()) suggest(result, name);
  }
}

}  // namespace gemcut::ir
