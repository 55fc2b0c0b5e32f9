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
        .Case([&](ir::AttentionOpInterface read) {
          return CheckKeysAreCached(CacheOf(read.getCache()), RowIndicesOf(read));
        })
        .Default(absl::OkStatus());
  }

  Data Run(Operation* op) {
    if (auto linear = mlir::dyn_cast<ir::LinearOp>(op)) {
      Data outputs;
      for (const Value matrix : linear.getWeights()) outputs.push_back(Share(Multiply(linear, matrix)));
      return outputs;
    }
    if (auto route = mlir::dyn_cast<ir::RouteOp>(op)) {
      const Routing routing = Route(TensorOf(route.getScores()), ir::LastAxis(route.getChoices().getType()));
      return Data{Share(routing.choices), Share(routing.shares)};
    }
    if (mlir::isa<ir::AttentionPartsOp>(op)) {
      auto read = mlir::cast<ir::FlashAttentionOpInterface>(op);
      const Splits splits = AttentionParts(InputOf(read), CacheOf(read.getCache()), RowIndicesOf(read), read.scale(),
                                           read.cap(), read.splits());
      return Data{Share(splits.accumulators), Share(splits.softmax_stats)};
    }
    return Data{Share(Evaluate(op))};
  }

 private:
  const Tensor& TensorOf(Value value) const { return std::get<Tensor>(*values_.at(value)); }
  const Indices& IndicesOf(Value value) const { return std::get<Indices>(*values_.at(value)); }
  const Cache& CacheOf(Value value) const { return std::get<Cache>(*values_.at(value)); }
  const Matrix& MatrixOf(Value value) const { return std::get<Matrix>(*values_.at(value)); }

  template <typename Op>
  const Tensor& InputOf(Op op) const {
    return TensorOf(op.getInput());
  }

  template <typename Op>
  const Indices* UntilOf(Op op) const {
    return op.getUntil() ? &IndicesOf(op.getUntil()) : nullptr;
  }

  RowIndices RowIndicesOf(ir::AttentionOpInterface op) const {
    return {IndicesOf(op.getPositions()), IndicesOf(op.getSequences()), UntilOf(op)};
  }

  template <typename Op>
  Tensor Binary(Op op, const std::function<double(double, double)>& f) const {
    return Combine(TensorOf(op.getLhs()), TensorOf(op.getRhs()), f);
  }

  Tensor Norm(ir::NormOpInterface op) const {
    if (op.getBias()) return LayerNorm(InputOf(op), TensorOf(op.getGain()), TensorOf(op.getBias()), op.epsilon());
    return op.getGain() ? RmsNorm(InputOf(op), TensorOf(op.getGain()), op.epsilon())
                        : RmsNorm(InputOf(op), op.epsilon());
  }

  Tensor Multiply(ir::LinearOp linear, Value matrix) const {
    const Tensor& x = TensorOf(linear.getInput());
    const Value choices = linear.getChoices();
    if (!choices) return Linear(x, MatrixOf(matrix), pool_);
    const int64_t outputs = mlir::cast<ir::MatrixType>(matrix.getType()).getRows();
    return Linear(x, MatrixOf(matrix), outputs, IndicesOf(choices), ir::LastAxis(choices.getType()), pool_);
  }

  // Evaluates an op that has one result.
  Datum Evaluate(Operation* op) {
    return llvm::TypeSwitch<Operation*, Datum>(op)
        // Weights.
        .Case([&](ir::LoadOp load) { return Load(load); })
        .Case([&](ir::ConstantOp constant) {
          Tensor vector(1, 1, std::ssize(constant.getValues()));
          vector.values = constant.getValues().vec();
          return vector;
        })
        .Case([&](ir::TransposeOp transpose) { return Transpose(MatrixOf(transpose.getInput())); })
        .Case([&](ir::SliceOp slice) -> Datum {
          const int64_t first = slice.getFirst();
          const auto matrix = mlir::dyn_cast<ir::MatrixType>(slice.getType());
          if (matrix) return Slice(MatrixOf(slice.getInput()), first, matrix.getRows());
          return Reshape(InputOf(slice), first, 1, 1, ir::LastAxis(slice.getType()));
        })
        .Case([&](ir::EncodeOp encode) {
          return RoundToEncoding(MatrixOf(encode.getInput()), encode.getType().getEncoding());
        })
        .Case([&](ir::PackOp pack) { return MatrixOf(pack.getInput()); })
        // Pointwise maths.
        .Case([&](ir::RsqrtOp unary) { return Map(InputOf(unary), [](double x) { return 1 / std::sqrt(x); }); })
        .Case([&](ir::ExpOp unary) { return Map(InputOf(unary), [](double x) { return std::exp(x); }); })
        .Case([&](ir::TanhOp unary) { return Map(InputOf(unary), [](double x) { return std::tanh(x); }); })
        .Case([&](ir::SiluOp unary) { return Map(InputOf(unary), Silu); })
        .Case([&](ir::GeluTanhOp unary) { return Map(InputOf(unary), GeluTanh); })
        .Case([&](ir::GeluErfOp unary) { return Map(InputOf(unary), GeluErf); })
        .Case(
            [&](ir::ScaleOp scale) { return Map(InputOf(scale), std::bind_front(std::multiplies(), scale.amount())); })
        .Case([&](ir::ShiftOp shift) { return Map(InputOf(shift), std::bind_front(std::plus(), shift.amount())); })
        .Case([&](ir::AddOp binary) { return Binary(binary, std::plus()); })
        .Case([&](ir::SubOp binary) { return Binary(binary, std::minus()); })
        .Case([&](ir::MulOp binary) { return Binary(binary, std::multiplies()); })
        .Case([&](ir::DivOp binary) { return Binary(binary, std::divides()); })
        .Case([&](ir::MinOp binary) { return Binary(binary, [](double a, double b) { return std::min(a, b); }); })
        .Case([&](ir::MaxOp binary) { return Binary(binary, [](double a, double b) { return std::max(a, b); }); })
        .Case([&](ir::RoundDivOp binary) { return Binary(binary, RoundDiv); })
        // Rows.
        .Case([&](ir::TakeHeadOp take) { return TakeHead(InputOf(take), take.getHead()); })
        .Case([&](ir::SumHeadsOp unary) { return SumHeads(InputOf(unary)); })
        .Case([&](ir::PermuteOp permute) { return Permute(InputOf(permute), TensorOf(permute.getOrder())); })
        .Case([&](ir::MeanOp unary) { return Mean(InputOf(unary)); })
        .Case([&](ir::ReshapeOp reshape) {
          return Reshape(InputOf(reshape), 0, InputOf(reshape).rows, ir::HeadCount(reshape.getType()),
                         ir::LastAxis(reshape.getType()));
        })
        .Case([&](ir::GatherOp gather) {
          return Gather(MatrixOf(gather.getTable()), IndicesOf(gather.getIds()), ir::HeadCount(gather.getType()));
        })
        .Case([&](ir::SelectRowsOp select) { return SelectRows(select); })
        .Case([&](ir::JoinRowsOp join) {
          return JoinRows(InputOf(join), IndicesOf(join.getRows()), ir::HeadCount(join.getType()));
        })
        .Case([&](ir::NormOpInterface norm) { return Norm(norm); })
        .Case([&](ir::HadamardOp rotation) { return Hadamard(InputOf(rotation)); })
        .Case([&](ir::QuantizeOp to) {
          const int64_t block_size = ir::IsQ8Row(to.getType()) ? ir::LastAxis(to.getType()) : ir::kQ8BlockSize;
          return ir::IsI8(to.getType()) ? InputOf(to) : Quantize(InputOf(to), block_size);
        })
        // Sequences.
        .Case([&](ir::ByPositionOp at) {
          return ByPosition(IndicesOf(at.getPositions()), TensorOf(at.getValues()), at.getPeriod());
        })
        .Case([&](ir::LastPositionsOp last) {
          return LastPositions(IndicesOf(last.getPositions()), IndicesOf(last.getSequences()), last.getWindow());
        })
        .Case([&](ir::PoolOp pool) {
          return Pool(InputOf(pool), IndicesOf(pool.getPositions()), IndicesOf(pool.getWanted()), pool.getFirst());
        })
        .Case([&](ir::RopeAnglesOp angles) {
          return RopeAngles(IndicesOf(angles.getPositions()), TensorOf(angles.getFrequencies()));
        })
        .Case([&](ir::RopeOp rope) { return Rope(InputOf(rope), TensorOf(rope.getAngles()), rope.getAdjacent()); })
        // Attention.
        .Case([&](ir::CacheWriteOp write) {
          return CacheWrite(CacheOf(write.getCache()), TensorOf(write.getKeys()), TensorOf(write.getValues()),
                            {IndicesOf(write.getPositions()), IndicesOf(write.getSequences())});
        })
        .Case([&](ir::AttentionScoresOp read) {
          return AttentionScores(InputOf(read), CacheOf(read.getCache()), RowIndicesOf(read));
        })
        .Case([&](ir::MaskOp mask) {
          return Mask(InputOf(mask), IndicesOf(mask.getPositions()), UntilOf(mask), mask.getWindow());
        })
        .Case([&](ir::SoftmaxOp unary) { return Softmax(InputOf(unary)); })
        .Case([&](ir::AttentionValuesOp read) {
          return AttentionValues(InputOf(read), CacheOf(read.getCache()), RowIndicesOf(read));
        })
        .Case([&](ir::FlashAttentionOpInterface read) {
          return Attention(InputOf(read), CacheOf(read.getCache()), RowIndicesOf(read), read.scale(), read.cap());
        })
        .Case([&](ir::MergePartsOp merge) {
          return MergeParts({TensorOf(merge.getAccumulators()), TensorOf(merge.getSoftmaxStats())},
                            ir::HeadCount(merge.getType()));
        })
        .Default(
            [](Operation* other) -> Datum { Bug(Cat("cannot interpret ", other->getName().getStringRef().str())); });
  }

  Datum Load(ir::LoadOp load) const {
    const std::string symbol = load.getWeight().str();
    const ir::MatrixType type = ir::StoredTypeOf(load);
    const auto read = [weights = weights_, symbol, &encoding = type.getEncoding(), columns = type.getColumns()](
                          int64_t first, int64_t count) {
      std::vector<std::byte> buffer;
      return Decoded(encoding, count, columns, weights(symbol, first, count, buffer));
    };
    if (load.getType() == type) return Matrix{type.getAllRows(), type.getColumns(), read};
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
