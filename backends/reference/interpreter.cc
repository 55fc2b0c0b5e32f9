#include "backends/reference/interpreter.h"

#include <cmath>
#include <map>
#include <memory>
#include <variant>

#include "ir/values.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut::reference {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;

using Datum = std::variant<Tensor, Indices, Cache>;
using Data = std::vector<std::shared_ptr<const Datum>>;

std::shared_ptr<const Datum> Share(Datum datum) { return std::make_shared<const Datum>(std::move(datum)); }

absl::Status CheckIndices(const Indices& indices, int64_t count, std::string_view what) {
  for (const int32_t index : indices) {
    if (index < 0 || index >= count) return Invalid(what, " ", index, " is out of range; use 0 to ", count - 1);
  }
  return absl::OkStatus();
}

// One call of a function: the values that it has computed so far.
class Frame {
 public:
  Frame(mlir::ModuleOp module, const WeightSource& weights) : module_(module), weights_(weights) {}

  absl::StatusOr<Data> Call(FuncOp function, const Data& arguments) {
    Bind(function.getArguments(), arguments);
    return RunBlock(function.front());
  }

 private:
  void Bind(mlir::ValueRange values, const Data& data) {
    for (const auto [value, datum] : llvm::zip_equal(values, data)) values_[value] = datum;
  }

  Data Lookup(mlir::ValueRange values) const {
    Data data;
    for (const Value value : values) data.push_back(values_.at(value));
    return data;
  }

  const Tensor& TensorOf(Value value) const { return std::get<Tensor>(*values_.at(value)); }
  const Indices& IndicesOf(Value value) const { return std::get<Indices>(*values_.at(value)); }
  const Cache& CacheOf(Value value) const { return std::get<Cache>(*values_.at(value)); }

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

  absl::StatusOr<Data> RunBlock(mlir::Block& block) {
    for (Operation& op : block.without_terminator()) {
      RETURN_IF_ERROR(Check(&op));
      ASSIGN_OR_RETURN(const Data results, RunOp(&op));
      Bind(op.getResults(), results);
    }
    RETURN_IF_ERROR(Check(block.getTerminator()));
    return Lookup(block.getTerminator()->getOperands());
  }

  // What the verifiers cannot know: whether the batch and the memory plan give the op what it reads.
  absl::Status Check(Operation* op) {
    if (auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op)) TakeBuffers(dispatch);
    for (const Value operand : op->getOperands()) {
      if (!overwritten_.contains(ir::Unreshaped(operand))) continue;
      return absl::InternalError(Cat(op->getName().getStringRef().str(),
                                     " reads a value whose buffer holds another by then; plan the memory again"));
    }
    return llvm::TypeSwitch<Operation*, absl::Status>(op)
        .Case([&](ir::GatherOp gather) {
          return CheckIndices(IndicesOf(gather.getIds()), gather.getTable().getType().getRows(), "id");
        })
        .Case<ir::AttentionOp, ir::AttentionPartsOp, ir::AttentionScoresOp, ir::AttentionValuesOp>(
            [&](auto read) { return CheckKeysAreCached(CacheOf(read.getCache()), PlacesOf(read)); })
        .Default(absl::OkStatus());
  }

  void TakeBuffers(ir::DispatchOp dispatch) {
    if (!dispatch.getBuffers()) return;
    for (const auto [buffer, result] : llvm::zip_equal(*dispatch.getBuffers(), dispatch.getResults())) {
      if (mlir::isa<ir::CacheType>(result.getType())) continue;
      if (const Value evicted = std::exchange(buffers_[buffer], result)) overwritten_.insert(evicted);
    }
  }

  absl::StatusOr<Data> RunOp(Operation* op) {
    if (auto fused = mlir::dyn_cast<ir::FusedOp>(op)) return RunBlock(fused.getBody().front());
    if (auto dispatch = mlir::dyn_cast<ir::DispatchOp>(op)) {
      const auto kernel = module_.lookupSymbol<FuncOp>(dispatch.getKernelAttr());
      return Frame(module_, weights_).Call(kernel, Lookup(dispatch.getInputs()));
    }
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
                                         read.getScale().convertToFloat(), CapOf(read), read.parts());
      return Data{Share(parts.sums), Share(parts.weights)};
    }
    return Data{Share(Evaluate(op))};
  }

  Tensor Multiply(ir::LinearOp linear, Value matrix) const {
    const Tensor& x = TensorOf(linear.getInput());
    const Value choices = linear.getChoices();
    if (!choices) return Linear(x, TensorOf(matrix));
    const int64_t outputs = mlir::cast<ir::MatrixType>(matrix.getType()).getRows();
    return Linear(x, TensorOf(matrix), outputs, IndicesOf(choices), ir::LastAxis(choices.getType()));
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
        .Case([&](ir::TransposeOp) { return Transpose(in(0)); })
        .Case([&](ir::SliceOp slice) {
          const int64_t first = slice.getFirst();
          const auto matrix = mlir::dyn_cast<ir::MatrixType>(slice.getType());
          return matrix ? Reshape(in(0), first * matrix.getColumns(), matrix.getRows(), 1, matrix.getColumns())
                        : Reshape(in(0), first, 1, 1, ir::LastAxis(slice.getType()));
        })
        .Case([&](ir::EncodeOp encode) { return RoundToEncoding(in(0), encode.getType().getEncoding()); })
        .Case([&](ir::PackOp) { return in(0); })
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
          const Tensor rows = TakeRows(in(0), IndicesOf(gather.getIds()));
          const int64_t heads = ir::HeadCount(gather.getType());
          return Reshape(rows, 0, rows.rows / heads, heads, rows.width);
        })
        .Case([&](ir::SelectRowsOp select) { return SelectRows(select); })
        .Case([&](ir::RmsNormOp norm) {
          const double epsilon = norm.getEpsilon().convertToFloat();
          return norm.getGain() ? RmsNorm(in(0), in(1), epsilon) : RmsNorm(in(0), epsilon);
        })
        .Case([&](ir::LayerNormOp norm) { return LayerNorm(in(0), in(1), in(2), norm.getEpsilon().convertToFloat()); })
        .Case([&](ir::QuantizeOp to) { return ir::IsWhole(to.getType()) ? in(0) : Quantize(in(0), ir::kQ8BlockSize); })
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

  Tensor Load(ir::LoadOp load) {
    const auto type = mlir::cast<ir::MatrixType>(module_.lookupSymbol<ir::WeightOp>(load.getWeightAttr()).getType());
    std::vector<std::byte> buffer;
    const Bytes stored = weights_(load.getWeight(), 0, type.getAllRows(), buffer);
    const Tensor matrix = DecodeMatrix(type.getEncoding(), type.getAllRows(), type.getColumns(), stored);
    return load.getType() == type ? matrix : Reshape(matrix, 0, 1, 1, std::ssize(matrix.values));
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

  mlir::ModuleOp module_;
  const WeightSource& weights_;
  llvm::DenseMap<Value, std::shared_ptr<const Datum>> values_;
  std::map<int64_t, Value> buffers_;  // What each holds now.
  llvm::DenseSet<Value> overwritten_;
};

absl::Status CheckBatch(const Batch& batch) {
  if (batch.positions.size() != batch.tokens.size() || batch.sequences.size() != batch.tokens.size()) {
    return Invalid("the batch's lists differ in length; give each row a token, a position and a sequence");
  }
  RETURN_IF_ERROR(CheckIndices(batch.positions, INT32_MAX, "position"));
  return CheckIndices(batch.wanted, std::ssize(batch.tokens), "wanted row");
}

CacheElement ElementOf(ir::CacheType cache) {
  const mlir::Type element = cache.getElementType();
  if (element.isF32()) return CacheElement::kF32;
  if (element.isF16()) return CacheElement::kF16;
  return element.isInteger(8) ? CacheElement::kInt8 : CacheElement::kFp8;
}

Cache EmptyCache(mlir::Type type) {
  const auto cache = mlir::cast<ir::CacheType>(type);
  return {cache.getHeads(), cache.getHeadDim(), cache.getWindow(), ElementOf(cache), {}};
}

}  // namespace

absl::StatusOr<std::vector<float>> Interpreter::Run(std::string_view entry, const Batch& batch) {
  auto function = module_.lookupSymbol<FuncOp>(entry);
  if (!function || !function.isPublic()) {
    return Invalid("the module has no entry point named ", entry, "; name one of its public functions");
  }
  RETURN_IF_ERROR(CheckBatch(batch));

  Data arguments = {Share(batch.tokens), Share(batch.positions), Share(batch.sequences), Share(batch.wanted)};
  const auto caches = ir::CachesOf(function);
  if (function.getNumArguments() - caches.size() > ir::kStates) {
    Tensor states(std::ssize(batch.tokens), 1, ir::LastAxis(function.getArgument(ir::kStates).getType()));
    if (batch.states.size() != states.values.size() || batch.rotary_positions.size() != batch.tokens.size()) {
      return Invalid(entry, " guesses from states; give each row a state and a rotary position");
    }
    states.values = batch.states;
    llvm::append_values(arguments, Share(std::move(states)), Share(batch.rotary_positions));
  }
  for (const auto [layer, cache] : llvm::enumerate(caches)) {
    arguments.push_back(Share(layer < caches_.size() ? caches_[layer] : EmptyCache(cache.getType())));
  }
  ASSIGN_OR_RETURN(const Data results, Frame(module_, weights_).Call(function, arguments));

  caches_.clear();
  for (const auto& cache : llvm::ArrayRef(results).take_back(caches.size())) caches_.push_back(std::get<Cache>(*cache));
  if (results.size() - caches.size() > ir::kNextStates) states_ = std::get<Tensor>(*results[ir::kNextStates]).values;
  return std::get<Tensor>(*results.front()).values;
}

}  // namespace gemcut::reference
