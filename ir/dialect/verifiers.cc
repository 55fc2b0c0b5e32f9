// The constraints that an op's definition cannot state.
#include "ir/dialect/attributes.h"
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

LogicalResult VerifyBroadcast(auto op) {
  const RankedTensorType lhs = op.getLhs().getType();
  const mlir::Type rhs = op.getRhs().getType();
  const bool weight_fits = IsWeight(rhs) && (LastAxis(rhs) == LastAxis(lhs) || LastAxis(rhs) == 1);
  if (rhs == lhs || rhs == WithLastAxis(lhs, 1) || weight_fits) return mlir::success();
  return op->emitOpError() << "cannot spread " << rhs << " over " << lhs;
}

// `heads` is the type of the op's queries, or of its weighted values.
LogicalResult ExpectFitsCache(AttentionOpInterface op, mlir::Type heads) {
  const CacheType cache = op.getCache().getType();
  if (HeadCount(heads) % cache.getHeads() != 0) {
    return op->emitOpError() << "cannot share " << cache.getHeads() << " cache heads among " << HeadCount(heads);
  }
  return ExpectSize(op, "elements a head", LastAxis(heads), cache.getHeadDim());
}

LogicalResult VerifyAttentionProduct(AttentionOpInterface op, mlir::Type heads, mlir::Type result) {
  if (mlir::failed(ExpectFitsCache(op, heads))) return mlir::failure();
  return ExpectSize(op, "result heads", HeadCount(result), HeadCount(op.getInput().getType()));
}

LogicalResult VerifyAttention(auto op) {
  if (op.getCap() && op.getCap()->isZero()) return op.emitOpError("cannot cap scores at 0");
  return ExpectFitsCache(op, op.getInput().getType());
}

// `merged` is the type of the attention over all the splits.
LogicalResult ExpectSplitsOf(auto op, mlir::Type merged) {
  const RankedTensorType accumulators = op.getAccumulators().getType();
  if (HeadCount(accumulators) % HeadCount(merged) != 0) {
    return op.emitOpError() << "cannot divide " << HeadCount(accumulators) << " heads into parts of "
                            << HeadCount(merged);
  }
  if (mlir::failed(ExpectSize(op, "elements a sum", LastAxis(accumulators), LastAxis(merged)))) return mlir::failure();
  const mlir::Type stats = op.getSoftmaxStats().getType();
  if (stats == WithLastAxis(accumulators, 2)) return mlir::success();
  return op.emitOpError() << "needs a maximum and a denominator for each head, but has " << stats;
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

LogicalResult VerifyProjection(LinearOp op, MatrixType matrix, mlir::Type output) {
  const mlir::Type input = op.getInput().getType();
  if (mlir::failed(ExpectSize(op, "inputs", LastAxis(input), matrix.getColumns())) ||
      mlir::failed(ExpectSize(op, "outputs", LastAxis(output), matrix.getRows())) ||
      mlir::failed(ExpectHeadPerChoice(op, output, op.getChoices()))) {
    return mlir::failure();
  }
  if (matrix.getLayout() == Layout::kLines) return op.emitOpError("cannot read a matrix in lines");
  if (!op.getChoices() && mlir::failed(ExpectPlain(op, matrix))) return mlir::failure();
  if (op.getChoices() && matrix.getExperts() == 0) return op.emitOpError("needs stacks of experts to choose from");
  const MatrixType first = op.getFirstMatrixType();
  if (mlir::failed(ExpectSize(op, "experts", matrix.getExperts(), first.getExperts()))) return mlir::failure();
  const Encoding& encoding = matrix.getEncoding();
  if (IsI8(input) ? encoding.is_unscaled_integer() : !IsQuantized(input) || encoding.has_integer_codes())
    return mlir::success();
  return op.emitOpError() << "cannot multiply " << (IsI8(input) ? "i8" : "q8") << " rows by "
                          << matrix.getEncodingName() << " weights";
}

}  // namespace

LogicalResult GemcutDialect::verifyOperationAttribute(Operation* op, mlir::NamedAttribute attribute) {
  if (attribute.getName() == kKindAttr || attribute.getName() == kOutputsAttr) return VerifyDeclaration(op);
  if (attribute.getName() != kLayerAttr) return mlir::success();
  const auto layer = mlir::dyn_cast<mlir::IntegerAttr>(attribute.getValue());
  if (layer && layer.getType().isSignlessInteger(64) && layer.getInt() >= 0) return mlir::success();
  return op->emitOpError() << "needs an i64 of 0 or more as its " << kLayerAttr << ", but has " << attribute.getValue();
}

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
  if (!CanEncode(encoding)) {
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
LogicalResult DivOp::verify() { return VerifyBroadcast(*this); }
LogicalResult MinOp::verify() { return VerifyBroadcast(*this); }
LogicalResult MaxOp::verify() { return VerifyBroadcast(*this); }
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

LogicalResult PermuteOp::verify() {
  const RankedTensorType input = getInput().getType(), order = getOrder().getType();
  if (mlir::failed(ExpectSize(*this, "indices", LastAxis(order), LastAxis(input)))) return mlir::failure();
  if (IsWeight(order)) return ExpectType(*this, getType(), input);
  if (input.getRank() == 3 && mlir::failed(ExpectSize(*this, "heads", HeadCount(input), HeadCount(order)))) {
    return mlir::failure();
  }
  return ExpectType(*this, getType(), order);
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

LogicalResult JoinRowsOp::verify() {
  const RankedTensorType input = getInput().getType(), rows = getRows().getType();
  if (IsWanted(input)) return emitOpError("needs every row");
  return ExpectType(*this, getType(),
                    rows.clone({mlir::ShapedType::kDynamic, LastAxis(rows), LastAxis(input)}, input.getElementType()));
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
  for (const auto [matrix, output] : llvm::zip(getMatrixTypes(), getResultTypes())) {
    if (mlir::failed(VerifyProjection(*this, matrix, output))) return mlir::failure();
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

LogicalResult AttentionScoresOp::verify() { return VerifyAttentionProduct(*this, getInput().getType(), getType()); }
LogicalResult AttentionValuesOp::verify() { return VerifyAttentionProduct(*this, getType(), getType()); }

LogicalResult AttentionOp::verify() { return VerifyAttention(*this); }

LogicalResult AttentionPartsOp::verify() {
  if (mlir::failed(VerifyAttention(*this))) return mlir::failure();
  return ExpectSplitsOf(*this, getInput().getType());
}

LogicalResult MergePartsOp::verify() { return ExpectSplitsOf(*this, getType()); }

LogicalResult RmsNormOp::verify() {
  return getGain() ? ExpectSize(*this, "gains", LastAxis(getGain().getType()), LastAxis(getType())) : mlir::success();
}

LogicalResult LayerNormOp::verify() {
  return ExpectSize(*this, "gains", LastAxis(getGain().getType()), LastAxis(getType()));
}

static LogicalResult ExpectBlocks(mlir::Operation* op, int64_t width) {
  if (width % kQ8BlockSize == 0) return mlir::success();
  return op->emitOpError() << "cannot cut " << width << " elements into blocks of 32";
}

LogicalResult HadamardOp::verify() { return ExpectBlocks(*this, LastAxis(getType())); }

LogicalResult QuantizeOp::verify() {
  const int64_t width = LastAxis(getInput().getType());
  if (mlir::failed(ExpectBlocks(*this, width))) return mlir::failure();
  if (mlir::failed(ExpectSize(*this, "elements a row", LastAxis(getType()), width))) return mlir::failure();
  if (IsQ8Row(getType()) && IsOnGpu(*this)) return emitOpError("cannot give q8_row on a GPU; use q8");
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
