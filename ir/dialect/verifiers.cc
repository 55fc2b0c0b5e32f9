// The constraints that an op's definition cannot state.
#include "ir/dialect/values.h"

namespace gemcut::ir {
namespace {

using mlir::LogicalResult;
using mlir::Operation;
using mlir::RankedTensorType;

LogicalResult ExpectType(Operation* op, mlir::Type actual, mlir::Type expected) {
  if (actual == expected) return mlir::success();
  return op->emitOpError() << "gives " << expected << ", not " << actual;
}

LogicalResult ExpectSize(Operation* op, llvm::StringRef what, int64_t actual, int64_t expected) {
  if (actual == expected) return mlir::success();
  return op->emitOpError() << "needs " << expected << " " << what << ", but has " << actual;
}

RankedTensorType WithLastAxis(RankedTensorType type, int64_t size) {
  llvm::SmallVector<int64_t> shape(type.getShape());
  shape.back() = size;
  return type.clone(shape);
}

int64_t RowElements(mlir::Type type) { return HeadCount(type) * LastAxis(type); }

LogicalResult VerifyBroadcast(Operation* op) {
  const auto lhs = mlir::cast<RankedTensorType>(op->getOperand(0).getType());
  const mlir::Type rhs = op->getOperand(1).getType();
  const bool weight_fits = IsWeight(rhs) && (LastAxis(rhs) == LastAxis(lhs) || LastAxis(rhs) == 1);
  if (rhs == lhs || rhs == WithLastAxis(lhs, 1) || weight_fits) return mlir::success();
  return op->emitOpError() << "cannot spread " << rhs << " over " << lhs;
}

// `heads` is the op's queries or its weighted values.
LogicalResult ExpectFitsCache(Operation* op, mlir::Type heads, CacheType cache) {
  if (HeadCount(heads) % cache.getHeads() != 0) {
    return op->emitOpError() << "cannot share " << cache.getHeads() << " cache heads among " << HeadCount(heads);
  }
  return ExpectSize(op, "elements a head", LastAxis(heads), cache.getHeadDim());
}

LogicalResult VerifyCacheRead(Operation* op, mlir::Type heads, CacheType cache) {
  if (mlir::failed(ExpectFitsCache(op, heads, cache))) return mlir::failure();
  return ExpectSize(op, "result heads", HeadCount(op->getResult(0).getType()), HeadCount(op->getOperand(0).getType()));
}

template <typename Op>
LogicalResult VerifyAttention(Op op) {
  if (op.getCap() && op.getCap()->isZero()) return op.emitOpError("cannot cap scores at 0");
  return ExpectFitsCache(op, op.getInput().getType(), op.getCache().getType());
}

LogicalResult ExpectPartsOf(Operation* op, mlir::Type whole, RankedTensorType sums, mlir::Type weights) {
  if (HeadCount(sums) % HeadCount(whole) != 0) {
    return op->emitOpError() << "cannot divide " << HeadCount(sums) << " heads into parts of " << HeadCount(whole);
  }
  if (mlir::failed(ExpectSize(op, "elements a sum", LastAxis(sums), LastAxis(whole)))) return mlir::failure();
  if (weights == WithLastAxis(sums, 2)) return mlir::success();
  return op->emitOpError() << "needs two weights for each sum, but has " << weights;
}

LogicalResult ExpectUnpacked(Operation* op, MatrixType input) {
  return input.isPacked() ? op->emitOpError("cannot read a packed matrix") : mlir::success();
}

LogicalResult ExpectPlain(Operation* op, MatrixType input) {
  return input.getExperts() != 0 ? op->emitOpError("cannot read a stack of experts") : mlir::success();
}

// `type` must be flat if there are no choices, and otherwise have a head for each.
LogicalResult ExpectHeadPerChoice(Operation* op, mlir::Type type, mlir::Value choices) {
  const bool has_choices = choices && mlir::cast<RankedTensorType>(choices.getType()).getRank() == 2;
  if (mlir::failed(ExpectSize(op, "axes", mlir::cast<RankedTensorType>(type).getRank(), has_choices ? 3 : 2))) {
    return mlir::failure();
  }
  return has_choices ? ExpectSize(op, "heads", HeadCount(type), LastAxis(choices.getType())) : mlir::success();
}

LogicalResult VerifyPart(LinearOp op, MatrixType matrix, mlir::Type output) {
  const mlir::Type input = op.getInput().getType();
  if (mlir::failed(ExpectSize(op, "inputs", LastAxis(input), matrix.getColumns())) ||
      mlir::failed(ExpectSize(op, "outputs", LastAxis(output), matrix.getRows())) ||
      mlir::failed(ExpectHeadPerChoice(op, output, op.getChoices()))) {
    return mlir::failure();
  }
  if (matrix.getLayout() == Layout::kLines) return op.emitOpError("cannot read a matrix in lines");
  if (!op.getChoices() && mlir::failed(ExpectPlain(op, matrix))) return mlir::failure();
  if (op.getChoices() && matrix.getExperts() == 0) return op.emitOpError("needs stacks of experts to choose from");
  const auto first = mlir::cast<MatrixType>(op.getWeights().front().getType());
  if (mlir::failed(ExpectSize(op, "experts", matrix.getExperts(), first.getExperts()))) return mlir::failure();
  const Encoding& encoding = matrix.getEncoding();
  if (IsWhole(input) ? encoding.whole() : !IsQuantized(input) || encoding.has_integer_codes()) return mlir::success();
  return op.emitOpError() << "cannot multiply " << (IsWhole(input) ? "i8" : "q8") << " rows by "
                          << matrix.getEncodingName() << " weights";
}

}  // namespace

LogicalResult VerifySameRows(Operation* op) {
  bool has_all = false;
  bool has_wanted = false;
  for (const mlir::TypeRange types : {mlir::TypeRange(op->getOperands()), mlir::TypeRange(op->getResults())}) {
    for (const mlir::Type type : types) {
      if (mlir::isa<RankedTensorType>(type) && !IsWeight(type)) (IsWanted(type) ? has_wanted : has_all) = true;
    }
  }
  return has_all && has_wanted ? op->emitOpError("mixes all rows with wanted rows") : mlir::success();
}

LogicalResult LoadOp::verifySymbolUses(mlir::SymbolTableCollection& symbols) {
  auto weight = symbols.lookupNearestSymbolFrom<WeightOp>(*this, getWeightAttr());
  if (!weight) return emitOpError() << "names no weight: " << getWeightAttr();
  const auto matrix = mlir::cast<MatrixType>(weight.getType());
  if (mlir::isa<RankedTensorType>(getType()) && (matrix.getAllRows() == 1 || matrix.getColumns() == 1)) {
    return ExpectSize(*this, "elements", LastAxis(getType()), matrix.getAllRows() * matrix.getColumns());
  }
  return ExpectType(*this, getType(), matrix);
}

LogicalResult ConstantOp::verify() { return ExpectSize(*this, "values", std::ssize(getValues()), LastAxis(getType())); }

LogicalResult TransposeOp::verify() {
  const MatrixType input = getInput().getType();
  if (input.getEncoding().has_blocks()) return emitOpError("cannot transpose quantized blocks");
  if (mlir::failed(ExpectUnpacked(*this, input)) || mlir::failed(ExpectPlain(*this, input))) return mlir::failure();
  return ExpectType(*this, getType(), input.withSizes(input.getColumns(), input.getRows()));
}

LogicalResult SliceOp::verify() {
  const auto length = [](mlir::Type type) {
    const auto matrix = mlir::dyn_cast<MatrixType>(type);
    return matrix ? matrix.getRows() : LastAxis(type);
  };
  const int64_t count = length(getType());
  if (const uint64_t end = getFirst() + count; std::cmp_greater(end, length(getInput().getType()))) {
    return emitOpError() << "ends at " << end << ", past " << length(getInput().getType());
  }
  const auto matrix = mlir::dyn_cast<MatrixType>(getInput().getType());
  if (!matrix)
    return ExpectType(*this, getType(), RankedTensorType::get({count}, mlir::Float32Type::get(getContext())));
  if (mlir::failed(ExpectUnpacked(*this, matrix)) || mlir::failed(ExpectPlain(*this, matrix))) return mlir::failure();
  return ExpectType(*this, getType(), matrix.withSizes(count, matrix.getColumns()));
}

LogicalResult EncodeOp::verify() {
  const MatrixType input = getInput().getType();
  const Encoding& encoding = getType().getEncoding();
  if (encoding.quantized() && encoding.write == nullptr) {
    return emitOpError() << "cannot write " << getType().getEncodingName();
  }
  if (mlir::failed(ExpectUnpacked(*this, input))) return mlir::failure();
  if (mlir::failed(ExpectSize(*this, "columns", getType().getColumns(), input.getColumns()))) return mlir::failure();
  return ExpectType(*this, getType(), input.withEncoding(getType().getEncodingName()));
}

LogicalResult PackOp::verify() {
  const MatrixType input = getInput().getType();
  if (mlir::failed(ExpectUnpacked(*this, input))) return mlir::failure();
  return ExpectType(*this, getType(), input.withLayout(getType().isPacked() ? getType().getLayout() : Layout::kPanels));
}

LogicalResult AddOp::verify() { return VerifyBroadcast(*this); }
LogicalResult SubOp::verify() { return VerifyBroadcast(*this); }
LogicalResult MulOp::verify() { return VerifyBroadcast(*this); }
LogicalResult RoundDivOp::verify() { return VerifyBroadcast(*this); }

LogicalResult MeanOp::verify() { return ExpectType(*this, getType(), WithLastAxis(getInput().getType(), 1)); }

LogicalResult ReshapeOp::verify() {
  return ExpectSize(*this, "elements a row", RowElements(getType()), RowElements(getInput().getType()));
}

LogicalResult TakeHeadOp::verify() {
  const mlir::Type input = getInput().getType();
  if (std::cmp_greater_equal(getHead(), HeadCount(input))) {
    return emitOpError() << "cannot take head " << getHead() << " of " << HeadCount(input);
  }
  return ExpectSize(*this, "elements a row", LastAxis(getType()), LastAxis(input));
}

LogicalResult SumHeadsOp::verify() {
  return ExpectSize(*this, "elements a row", LastAxis(getType()), LastAxis(getInput().getType()));
}

LogicalResult GatherOp::verify() {
  if (mlir::failed(ExpectPlain(*this, getTable().getType())) ||
      mlir::failed(ExpectHeadPerChoice(*this, getType(), getIds()))) {
    return mlir::failure();
  }
  return ExpectSize(*this, "elements a row", LastAxis(getType()), getTable().getType().getColumns());
}

LogicalResult ByPositionOp::verify() { return ExpectSize(*this, "elements a row", LastAxis(getType()), 1); }

LogicalResult RouteOp::verify() {
  const int64_t chosen = LastAxis(getChoices().getType());
  if (const int64_t experts = LastAxis(getScores().getType()); chosen < 1 || chosen > experts) {
    return emitOpError() << "cannot choose " << chosen << " of " << experts << " experts";
  }
  return ExpectType(*this, getShares().getType(), getScores().getType().clone({mlir::ShapedType::kDynamic, chosen, 1}));
}

LogicalResult LastPositionsOp::verify() {
  return IsWanted(getType()) ? emitOpError("needs every row") : mlir::success();
}

LogicalResult PoolOp::verify() {
  if (IsWanted(getInput().getType()) || IsWanted(getPositions().getType()) || !IsWanted(getWanted().getType())) {
    return emitOpError("takes all rows with their positions, and the indices of the wanted ones");
  }
  return ExpectType(*this, getType(), WantedOnly(getInput().getType()));
}

LogicalResult SelectRowsOp::verify() {
  if (IsWanted(getInput().getType()) || !IsWanted(getWanted().getType())) {
    return emitOpError("takes a tensor of all rows and the indices of the wanted ones");
  }
  return ExpectType(*this, getType(), WantedOnly(getInput().getType()));
}

LogicalResult LinearOp::verify() {
  if (getWeights().empty()) return emitOpError("needs a matrix");
  if (mlir::failed(ExpectSize(*this, "results", getNumResults(), std::ssize(getWeights())))) return mlir::failure();
  const RankedTensorType input = getInput().getType();
  if (input.getRank() == 3 && mlir::failed(ExpectHeadPerChoice(*this, input, getChoices()))) return mlir::failure();
  for (const auto [weight, output] : llvm::zip(getWeights().getTypes(), getResultTypes())) {
    if (mlir::failed(VerifyPart(*this, mlir::cast<MatrixType>(weight), output))) return mlir::failure();
  }
  return mlir::success();
}

LogicalResult RopeAnglesOp::verify() {
  return ExpectSize(*this, "elements a row", LastAxis(getType()), 2 * LastAxis(getFrequencies().getType()));
}

LogicalResult RopeOp::verify() {
  if (LastAxis(getType()) % 2 != 0) return emitOpError() << "cannot pair " << LastAxis(getType()) << " elements";
  return ExpectSize(*this, "cosines and sines", LastAxis(getAngles().getType()), LastAxis(getType()));
}

LogicalResult CacheWriteOp::verify() {
  const mlir::Type keys = getKeys().getType();
  if (IsWanted(keys)) return emitOpError("must store every row");
  if (mlir::failed(ExpectSize(*this, "heads", HeadCount(keys), getType().getHeads()))) return mlir::failure();
  return ExpectSize(*this, "elements a head", LastAxis(keys), getType().getHeadDim());
}

LogicalResult AttentionScoresOp::verify() { return VerifyCacheRead(*this, getInput().getType(), getCache().getType()); }
LogicalResult AttentionValuesOp::verify() { return VerifyCacheRead(*this, getType(), getCache().getType()); }

LogicalResult AttentionOp::verify() { return VerifyAttention(*this); }

LogicalResult AttentionPartsOp::verify() {
  if (mlir::failed(VerifyAttention(*this))) return mlir::failure();
  return ExpectPartsOf(*this, getInput().getType(), getSums().getType(), getWeights().getType());
}

LogicalResult MergePartsOp::verify() {
  return ExpectPartsOf(*this, getType(), getSums().getType(), getWeights().getType());
}

LogicalResult RmsNormOp::verify() {
  return getGain() ? ExpectSize(*this, "gains", LastAxis(getGain().getType()), LastAxis(getType())) : mlir::success();
}

LogicalResult LayerNormOp::verify() {
  return ExpectSize(*this, "gains", LastAxis(getGain().getType()), LastAxis(getType()));
}

LogicalResult QuantizeOp::verify() {
  const int64_t width = LastAxis(getInput().getType());
  if (width % kQ8BlockSize != 0) return emitOpError() << "cannot cut " << width << " elements into blocks of 32";
  if (mlir::failed(ExpectSize(*this, "elements a row", LastAxis(getType()), width))) return mlir::failure();
  return ExpectType(*this, getType(), getInput().getType().clone(getType().getElementType()));
}

LogicalResult FusedOp::verifyRegions() {
  auto yield = mlir::dyn_cast<YieldOp>(getBody().front().back());
  if (!yield || yield.getOperandTypes() != getResultTypes()) {
    return emitOpError("must end by yielding values of its result types");
  }
  const auto is_inside = [&](mlir::Value value) { return value.getParentRegion() == &getBody(); };
  return llvm::all_of(yield.getValues(), is_inside) ? mlir::success() : emitOpError("yields a value from outside");
}

LogicalResult DispatchOp::verify() {
  return getBuffers() ? ExpectSize(*this, "buffers", std::ssize(*getBuffers()), getNumResults()) : mlir::success();
}

LogicalResult DispatchOp::verifySymbolUses(mlir::SymbolTableCollection& symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<mlir::func::FuncOp>(*this, getKernelAttr());
  if (!kernel) return emitOpError() << "names no kernel: " << getKernelAttr();
  if (kernel.getFunctionType() == mlir::FunctionType::get(getContext(), getOperandTypes(), getResultTypes())) {
    return mlir::success();
  }
  return emitOpError() << "does not match its kernel's type, " << kernel.getFunctionType();
}

}  // namespace gemcut::ir
