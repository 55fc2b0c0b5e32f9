#include "backends/reference/evaluate.h"

#include "ir/dialect/values.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut::reference {
namespace {

using mlir::Operation;
using mlir::Value;

class Evaluation {
 public:
  Evaluation(Operation* op, const Data& operands, const WeightSource& weights, ThreadPool& pool)
      : weights_(weights), pool_(pool) {
    for (const auto [value, datum] : llvm::zip_equal(op->getOperands(), operands)) values_[value] = datum.get();
  }

  absl::Status Check(Operation* op) const {
    return llvm::TypeSwitch<Operation*, absl::Status>(op)
        .Case([&](ir::GatherOp gather) {
          return CheckIndices(IndicesOf(gather.getIds()), gather.getTable().getType().getRows(), "id");
        })
        .Case<ir::AttentionOp, ir::AttentionPartsOp, ir::AttentionScoresOp, ir::AttentionValuesOp>(
            [&](auto read) { return CheckKeysAreCached(CacheOf(read.getCache()), PlacesOf(read)); })
        .Default(absl::OkStatus());
  }

  Data Run(Operation* op) {
    if (auto linear = mlir::dyn_cast<ir::LinearOp>(op)) {
      Data parts;
      for (const Value matrix : linear.getWeights()) parts.push_back(Share(Multiply(linear, matrix)));
      return parts;
    }
    if (auto route = mlir::dyn_cast<ir::RouteOp>(op)) {
      const Routing routing = Route(TensorOf(route.getScores()), ir::LastAxis(route.getChoices().getType()));
      return Data{Share(routing.choices), Share(routing.shares)};
    }
    if (auto read = mlir::dyn_cast<ir::AttentionPartsOp>(op)) {
      const Parts parts = AttentionParts(TensorOf(read.getInput()), CacheOf(read.getCache()), PlacesOf(read),
                                         read.getScale().convertToFloat(), CapOf(read), read.splits());
      return Data{Share(parts.sums), Share(parts.weights)};
    }
    return Data{Share(Evaluate(op))};
  }

 private:
  const Tensor& TensorOf(Value value) const { return std::get<Tensor>(*values_.at(value)); }
  const Indices& IndicesOf(Value value) const { return std::get<Indices>(*values_.at(value)); }
  const Cache& CacheOf(Value value) const { return std::get<Cache>(*values_.at(value)); }
  const Matrix& MatrixOf(Value value) const { return std::get<Matrix>(*values_.at(value)); }

  template <typename Op>
  const Indices* UntilOf(Op op) const {
    return op.getUntil() ? &IndicesOf(op.getUntil()) : nullptr;
  }

  template <typename Op>
  Places PlacesOf(Op op) const {
    return {IndicesOf(op.getPositions()), IndicesOf(op.getSequences()), UntilOf(op)};
  }

  template <typename Op>
  static double CapOf(Op op) {
    return op.getCap() ? op.getCap()->convertToFloat() : 0;
  }

  Tensor Multiply(ir::LinearOp linear, Value matrix) const {
    const Tensor& x = TensorOf(linear.getInput());
    const Value choices = linear.getChoices();
    if (!choices) return Linear(x, MatrixOf(matrix), pool_);
    const int64_t outputs = mlir::cast<ir::MatrixType>(matrix.getType()).getRows();
    return Linear(x, MatrixOf(matrix), outputs, IndicesOf(choices), ir::LastAxis(choices.getType()), pool_);
  }

  // An op with one result.
  Datum Evaluate(Operation* op) {
    const auto in = [&](unsigned operand) -> const Tensor& { return TensorOf(op->getOperand(operand)); };
    return llvm::TypeSwitch<Operation*, Datum>(op)
        // Weights.
        .Case([&](ir::LoadOp load) { return Load(load); })
        .Case([&](ir::ConstantOp constant) {
          Tensor vector(1, 1, std::ssize(constant.getValues()));
          vector.values = constant.getValues().vec();
          return vector;
        })
        .Case([&](ir::TransposeOp) { return Transpose(MatrixOf(op->getOperand(0))); })
        .Case([&](ir::SliceOp slice) -> Datum {
          const int64_t first = slice.getFirst();
          const auto matrix = mlir::dyn_cast<ir::MatrixType>(slice.getType());
          if (matrix) return Slice(MatrixOf(slice.getInput()), first, matrix.getRows());
          return Reshape(in(0), first, 1, 1, ir::LastAxis(slice.getType()));
        })
        .Case([&](ir::EncodeOp encode) {
          return RoundToEncoding(MatrixOf(encode.getInput()), encode.getType().getEncoding());
        })
        .Case([&](ir::PackOp pack) { return MatrixOf(pack.getInput()); })
        // Pointwise maths.
        .Case([&](ir::RsqrtOp) { return Map(in(0), [](double x) { return 1 / std::sqrt(x); }); })
        .Case([&](ir::TanhOp) { return Map(in(0), [](double x) { return std::tanh(x); }); })
        .Case([&](ir::SiluOp) { return Map(in(0), Silu); })
        .Case([&](ir::GeluTanhOp) { return Map(in(0), GeluTanh); })
        .Case([&](ir::GeluErfOp) { return Map(in(0), GeluErf); })
        .Case([&](ir::ScaleOp scale) { return Map(in(0), std::bind_front(std::multiplies(), scale.amount())); })
        .Case([&](ir::ShiftOp shift) { return Map(in(0), std::bind_front(std::plus(), shift.amount())); })
        .Case([&](ir::AddOp) { return Combine(in(0), in(1), std::plus()); })
        .Case([&](ir::SubOp) { return Combine(in(0), in(1), std::minus()); })
        .Case([&](ir::MulOp) { return Combine(in(0), in(1), std::multiplies()); })
        .Case([&](ir::RoundDivOp) { return Combine(in(0), in(1), RoundDiv); })
        // Rows.
        .Case([&](ir::TakeHeadOp take) { return TakeHead(in(0), take.getHead()); })
        .Case([&](ir::SumHeadsOp) { return SumHeads(in(0)); })
        .Case([&](ir::MeanOp) { return Mean(in(0)); })
        .Case([&](ir::ReshapeOp reshape) {
          return Reshape(in(0), 0, in(0).rows, ir::HeadCount(reshape.getType()), ir::LastAxis(reshape.getType()));
        })
        .Case([&](ir::GatherOp gather) {
          return Gather(MatrixOf(gather.getTable()), IndicesOf(gather.getIds()), ir::HeadCount(gather.getType()));
        })
        .Case([&](ir::SelectRowsOp select) { return SelectRows(select); })
        .Case([&](ir::RmsNormOp norm) {
          const double epsilon = norm.getEpsilon().convertToFloat();
          return norm.getGain() ? RmsNorm(in(0), in(1), epsilon) : RmsNorm(in(0), epsilon);
        })
        .Case([&](ir::LayerNormOp norm) { return LayerNorm(in(0), in(1), in(2), norm.getEpsilon().convertToFloat()); })
        .Case([&](ir::QuantizeOp to) { return ir::IsI8(to.getType()) ? in(0) : Quantize(in(0), ir::kQ8BlockSize); })
        // Sequences.
        .Case([&](ir::ByPositionOp at) { return ByPosition(IndicesOf(at.getPositions()), in(1), at.getPeriod()); })
        .Case([&](ir::LastPositionsOp last) {
          return LastPositions(IndicesOf(last.getPositions()), IndicesOf(last.getSequences()));
        })
        .Case([&](ir::PoolOp pool) {
          return Pool(in(0), IndicesOf(pool.getPositions()), IndicesOf(pool.getWanted()), pool.getFirst());
        })
        .Case([&](ir::RopeAnglesOp angles) { return RopeAngles(IndicesOf(angles.getPositions()), in(1)); })
        .Case([&](ir::RopeOp rope) { return Rope(in(0), in(1), rope.getAdjacent()); })
        // Attention.
        .Case([&](ir::CacheWriteOp write) {
          return CacheWrite(CacheOf(write.getCache()), in(1), in(2),
                            {IndicesOf(write.getPositions()), IndicesOf(write.getSequences())});
        })
        .Case([&](ir::AttentionScoresOp read) {
          return AttentionScores(in(0), CacheOf(read.getCache()), PlacesOf(read));
        })
        .Case([&](ir::MaskOp mask) {
          return Mask(in(0), IndicesOf(mask.getPositions()), UntilOf(mask), mask.getWindow());
        })
        .Case([&](ir::SoftmaxOp) { return Softmax(in(0)); })
        .Case([&](ir::AttentionValuesOp read) {
          return AttentionValues(in(0), CacheOf(read.getCache()), PlacesOf(read));
        })
        .Case([&](ir::AttentionOp read) {
          return Attention(in(0), CacheOf(read.getCache()), PlacesOf(read), read.getScale().convertToFloat(),
                           CapOf(read));
        })
        .Case([&](ir::MergePartsOp merge) { return MergeParts({in(0), in(1)}, ir::HeadCount(merge.getType())); })
        .Default(
            [](Operation* other) -> Datum { Bug(Cat("cannot interpret ", other->getName().getStringRef().str())); });
  }

  Datum Load(ir::LoadOp load) const {
    const std::string symbol = load.getWeight().str();
    auto type = mlir::dyn_cast<ir::MatrixType>(load.getType());
    const bool is_vector = !type;
    if (is_vector) {
      auto weight = mlir::SymbolTable::lookupNearestSymbolFrom<ir::WeightOp>(load, load.getWeightAttr());
      type = mlir::cast<ir::MatrixType>(weight.getType());
    }
    const auto read = [weights = weights_, symbol, &encoding = type.getEncoding(), columns = type.getColumns()](
                          int64_t first, int64_t count) {
      std::vector<std::byte> buffer;
      return Decoded(encoding, count, columns, weights(symbol, first, count, buffer));
    };
    if (!is_vector) return Matrix{type.getAllRows(), type.getColumns(), read};
    return Reshape(read(0, type.getAllRows()), 0, 1, 1, ir::LastAxis(load.getType()));
  }

  Datum SelectRows(ir::SelectRowsOp select) const {
    const Indices& wanted = IndicesOf(select.getWanted());
    if (select.getInput().getType().getElementType().isF32()) return TakeRows(TensorOf(select.getInput()), wanted);
    const int64_t width = select.getType().getRank() == 1 ? 1 : ir::LastAxis(select.getType());
    Indices selected;
    for (const int32_t row : wanted) {
      std::copy_n(&IndicesOf(select.getInput())[row * width], width, std::back_inserter(selected));
    }
    return selected;
  }

  const WeightSource& weights_;
  ThreadPool& pool_;
  llvm::SmallDenseMap<Value, const Datum*> values_;
};

}  // namespace

absl::Status CheckIndices(const Indices& indices, int64_t count, std::string_view what) {
  for (const int32_t index : indices) {
    if (index < 0 || index >= count) return Invalid(what, " ", index, " is out of range; use 0 to ", count - 1);
  }
  return absl::OkStatus();
}

absl::StatusOr<Data> Evaluator::operator()(Operation* op, const Data& operands) const {
  Evaluation evaluation(op, operands, weights_, *pool_);
  RETURN_IF_ERROR(evaluation.Check(op));
  return evaluation.Run(op);
}

}  // namespace gemcut::reference
