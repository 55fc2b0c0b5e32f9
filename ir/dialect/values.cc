#include "ir/dialect/values.h"

#include "ir/dialect/attributes.h"
#include "runtime/artifact/adapter.h"

namespace gemcut::ir {

using mlir::RankedTensorType;

bool IsWeight(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<RankedTensorType>(type);
  return mlir::isa<MatrixType>(type) || (tensor && tensor.hasStaticShape());
}

bool IsWeightOp(mlir::Operation* op) { return op->getNumResults() == 1 && IsWeight(op->getResult(0).getType()); }

bool IsWanted(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<RankedTensorType>(type);
  return tensor && mlir::isa_and_present<WantedAttr>(tensor.getEncoding());
}

bool IsWanted(mlir::Operation* op) { return op->getNumResults() > 0 && IsWanted(op->getResult(0).getType()); }

RankedTensorType WantedOnly(mlir::Type type) {
  return mlir::cast<RankedTensorType>(type).cloneWithEncoding(WantedAttr::get(type.getContext()));
}

bool HasKeys(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getRank() == 3 && tensor.isDynamicDim(2);
}

int64_t LastAxis(mlir::Type type) { return mlir::cast<RankedTensorType>(type).getShape().back(); }

int64_t HeadCount(mlir::Type type) {
  const auto tensor = mlir::cast<RankedTensorType>(type);
  return tensor.getRank() == 3 ? tensor.getDimSize(1) : 1;
}

int64_t RowElements(mlir::Type type) {
  return mlir::ShapedType::getNumElements(mlir::cast<RankedTensorType>(type).getShape().drop_front());
}

bool IsQuantized(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<RankedTensorType>(type);
  return IsI8(type) || (tensor && mlir::isa<Q8Type, Q8RowType>(tensor.getElementType()));
}

bool IsQ8Row(mlir::Type type) { return mlir::isa<Q8RowType>(mlir::getElementTypeOrSelf(type)); }

bool IsI8(mlir::Type type) {
  const auto tensor = mlir::dyn_cast<RankedTensorType>(type);
  return tensor && tensor.getElementType().isInteger(8);
}

bool IsRotationToQuantize(mlir::Operation* op) {
  return mlir::isa<HadamardOp>(op) && llvm::all_of(op->getUsers(), [&](mlir::Operation* user) {
           return mlir::isa<QuantizeOp>(user) && IsOnGpu(user) == IsOnGpu(op);
         });
}

// A router of experts feeds `route`, and AltUp's feeds `tanh`. A capped head does not, since it is scaled first.
bool IsRouter(mlir::Operation* op) { return llvm::any_of(op->getUsers(), llvm::IsaPred<RouteOp, TanhOp>); }

bool IsAdapter(mlir::Operation* op) {
  auto linear = mlir::dyn_cast<LinearOp>(op);
  mlir::Operation* source = linear ? linear.getWeights().front().getDefiningOp() : nullptr;
  if (auto pack = mlir::dyn_cast_if_present<PackOp>(source)) source = pack.getInput().getDefiningOp();
  auto load = mlir::dyn_cast_if_present<LoadOp>(source);
  return load && IsLoraWeight(load.getWeight());
}

bool GathersTokens(GatherOp gather) {
  return gather.getIds() == FindInput(gather->getParentOfType<mlir::func::FuncOp>(), kTokensInput);
}

bool IsOnGpu(mlir::Operation* op) { return op->hasAttr(kOnGpuAttr); }

void SetOnGpu(mlir::Operation* op, bool on_gpu) {
  op->removeAttr(kOnGpuAttr);
  if (on_gpu) op->setAttr(kOnGpuAttr, mlir::UnitAttr::get(op->getContext()));
}

std::optional<int64_t> LayerOf(mlir::Operation* op) {
  const auto layer = op->getAttrOfType<mlir::IntegerAttr>(kLayerAttr);
  return layer ? std::optional(layer.getInt()) : std::nullopt;
}

void SetLayer(mlir::Operation* op, std::optional<int64_t> layer) {
  op->removeAttr(kLayerAttr);
  if (layer) op->setAttr(kLayerAttr, mlir::Builder(op).getI64IntegerAttr(*layer));
}

void CopyPlacement(mlir::Operation* from, mlir::Operation* to) {
  SetLayer(to, LayerOf(from));
  SetOnGpu(to, IsOnGpu(from));
}

mlir::func::FuncOp KernelOf(DispatchOp dispatch) {
  return mlir::SymbolTable::lookupNearestSymbolFrom<mlir::func::FuncOp>(dispatch, dispatch.getKernelAttr());
}

MatrixType StoredTypeOf(LoadOp load) {
  if (const auto matrix = mlir::dyn_cast<MatrixType>(load.getType())) return matrix;
  auto weight = mlir::SymbolTable::lookupNearestSymbolFrom<WeightOp>(load, load.getWeightAttr());
  return mlir::cast<MatrixType>(weight.getType());
}

mlir::Value CacheBeforeWrites(mlir::Value cache) {
  while (auto write = cache.getDefiningOp<CacheWriteOp>()) cache = write.getCache();
  return cache;
}

mlir::Value Unreshaped(mlir::Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>()) value = reshape.getInput();
  return value;
}

}  // namespace gemcut::ir
