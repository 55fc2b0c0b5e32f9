#include "frontend/builder/builder.h"

#include "frontend/builder/graph.h"

namespace gemcut {
namespace {

using mlir::Value;

constexpr int64_t kDynamic = mlir::ShapedType::kDynamic;

Value ValueOf(Tensor x) { return Value::getFromOpaquePointer(x.value); }

// Emits ops under the name of one module. An op without weights takes the name of the op that feeds it.
class Emitter {
 public:
  explicit Emitter(Tensor x) : graph_(x.graph), location_(ValueOf(x).getLoc()) {}
  explicit Emitter(const Weights& w) : graph_(w.graph), location_(w.graph->Locate(w.path)) {}

  template <typename Op, typename... Arguments>
  Value Emit(const Arguments&... arguments) const {
    return Op::create(graph_->builder(), location_, arguments...)->getResult(0);
  }

  // For ops whose result has the type of their first operand.
  template <typename Op, typename... Arguments>
  Value Apply(Value x, const Arguments&... arguments) const {
    return Emit<Op>(x.getType(), x, arguments...);
  }

  Tensor Wrap(Value value) const { return {graph_, value.getAsOpaquePointer()}; }
  mlir::Type Floats(llvm::ArrayRef<int64_t> shape) const {
    return mlir::RankedTensorType::get(shape, graph_->builder().getF32Type());
  }

  Value Mean(Value x) const {
    llvm::SmallVector<int64_t> shape(mlir::cast<mlir::ShapedType>(x.getType()).getShape());
    shape.back() = 1;
    return Emit<ir::MeanOp>(Floats(shape), x);
  }

  Value Normalize(Value x, Value gain, float epsilon) const {
    const Value mean_square = Mean(Apply<ir::MulOp>(x, x));
    const Value factor = Apply<ir::RsqrtOp>(Apply<ir::ShiftOp>(mean_square, llvm::APFloat(epsilon)));
    return Apply<ir::MulOp>(Apply<ir::MulOp>(x, factor), gain);
  }

  // `bias` may be null.
  Tensor Affine(Value x, Value matrix, Value bias) const {
    const mlir::Type type = Floats({kDynamic, mlir::cast<ir::MatrixType>(matrix.getType()).getRows()});
    const Value product = Emit<ir::LinearOp>(mlir::TypeRange(type), x, mlir::ValueRange(matrix), Value());
    return Wrap(bias ? Apply<ir::AddOp>(product, bias) : product);
  }

 private:
  Graph* graph_;
  mlir::Location location_;
};

template <typename Op, typename... Arguments>
Tensor Apply(Tensor x, const Arguments&... arguments) {
  const Emitter e(x);
  return e.Wrap(e.Apply<Op>(ValueOf(x), arguments...));
}

template <typename Op>
Tensor Combine(Tensor a, Tensor b) {
  const Emitter e(b);
  return e.Wrap(e.Apply<Op>(ValueOf(a), ValueOf(b)));
}

int64_t Width(Tensor x) { return ir::LastAxis(ValueOf(x).getType()); }
int64_t Heads(Tensor x) { return ir::HeadCount(ValueOf(x).getType()); }

// The module that holds the one that made `x`: "self_attn" for the output of its "q_proj".
Weights ParentOf(Tensor x) {
  const std::string name = ir::NameOf(ValueOf(x).getLoc());
  return {x.graph, name.substr(0, name.rfind('.'))};
}

}  // namespace

Weights Weights::operator/(std::string_view child) const { return {graph, Cat(path, path.empty() ? "" : ".", child)}; }

Tensor operator+(Tensor a, Tensor b) { return Combine<ir::AddOp>(a, b); }
Tensor operator*(Tensor a, Tensor b) { return Combine<ir::MulOp>(a, b); }
Tensor operator*(Tensor x, float factor) { return Apply<ir::ScaleOp>(x, llvm::APFloat(factor)); }

Tensor Activate(Tensor x, Activation activation) {
  return activation == Activation::kSilu ? Apply<ir::SiluOp>(x) : Apply<ir::GeluTanhOp>(x);
}

Tensor SoftCap(Tensor x, float cap) { return cap == 0 ? x : Apply<ir::TanhOp>(x * (1 / cap)) * cap; }

Tensor Embed(Tensor ids, const Weights& w, int64_t count, int64_t width) {
  const Emitter e(w);
  return e.Wrap(e.Emit<ir::GatherOp>(e.Floats({kDynamic, width}), w.graph->LoadMatrix(w, count, width), ValueOf(ids)));
}

Tensor Linear(Tensor x, const Weights& w, int64_t outputs, Bias bias) {
  const Value matrix = w.graph->LoadMatrix(w, outputs, Width(x));
  const bool biased = bias == Bias::kRequired || w.graph->HasBias(w);
  return Emitter(w).Affine(ValueOf(x), matrix, biased ? w.graph->LoadVector(w, "bias", outputs) : Value());
}

std::vector<Tensor> SplitLinear(Tensor x, const Weights& w, int64_t parts, int64_t outputs_each) {
  const Emitter e(w);
  const Value matrix = w.graph->LoadMatrix(w, parts * outputs_each, Width(x));
  const Value bias = w.graph->LoadVector(w, "bias", parts * outputs_each);
  const auto whole = mlir::cast<ir::MatrixType>(matrix.getType());
  const auto part = whole.withSizes(outputs_each, Width(x));
  std::vector<Tensor> outputs;
  for (int64_t first = 0; first < parts * outputs_each; first += outputs_each) {
    const Value part_matrix = e.Emit<ir::SliceOp>(part, matrix, first);
    const Value part_bias = e.Emit<ir::SliceOp>(e.Floats({outputs_each}), bias, first);
    outputs.push_back(e.Affine(ValueOf(x), part_matrix, part_bias));
  }
  return outputs;
}

Tensor RmsNorm(Tensor x, const Weights& w, const ModelConfig& config) {
  const Emitter e(w);
  Value gain = w.graph->LoadVector(w, "weight", Width(x));
  if (config.gain_offset != 0) gain = e.Apply<ir::ShiftOp>(gain, llvm::APFloat(config.gain_offset));
  return e.Wrap(e.Normalize(ValueOf(x), gain, config.epsilon));
}

Tensor LayerNorm(Tensor x, const Weights& w, const ModelConfig& config) {
  const Emitter e(w);
  const Value gain = w.graph->LoadVector(w, "weight", Width(x));
  const Value bias = w.graph->LoadVector(w, "bias", Width(x));
  const Value centred = e.Apply<ir::SubOp>(ValueOf(x), e.Mean(ValueOf(x)));
  return e.Wrap(e.Apply<ir::AddOp>(e.Normalize(centred, gain, config.epsilon), bias));
}

Tensor SplitHeads(Tensor x, int64_t heads) {
  const Emitter e(x);
  return e.Wrap(e.Emit<ir::ReshapeOp>(e.Floats({kDynamic, heads, Width(x) / heads}), ValueOf(x)));
}

Tensor MergeHeads(Tensor x) {
  const Emitter e(x);
  return e.Wrap(e.Emit<ir::ReshapeOp>(e.Floats({kDynamic, Heads(x) * Width(x)}), ValueOf(x)));
}

Tensor Rope(Tensor heads, const RopeConfig& rope) {
  const Emitter shared(Weights{heads.graph, "rotary_emb"});
  const Value frequencies =
      shared.Emit<ir::ConstantOp>(shared.Floats({std::ssize(rope.frequencies)}), llvm::ArrayRef(rope.frequencies));
  const Value angles = shared.Emit<ir::RopeAnglesOp>(shared.Floats({kDynamic, Width(heads)}),
                                                     heads.graph->argument(ir::kPositions), frequencies);
  return Apply<ir::RopeOp>(heads, angles, rope.adjacent_pairs);
}

Tensor Attend(Tensor q, Tensor k, Tensor v, KvCache cache, const LayerConfig& layer) {
  const Emitter e(ParentOf(q));
  const Value positions = cache.graph->argument(ir::kPositions);
  const Value sequences = cache.graph->argument(ir::kSequences);
  Value& stored = cache.graph->caches()[cache.layer];
  stored = e.Apply<ir::CacheWriteOp>(stored, ValueOf(k), ValueOf(v), positions, sequences);

  const Tensor products = e.Wrap(e.Emit<ir::AttentionScoresOp>(e.Floats({kDynamic, Heads(q), kDynamic}), ValueOf(q),
                                                               stored, positions, sequences, Value()));
  const Value scores = ValueOf(SoftCap(products * layer.query_scale, layer.score_cap));
  const Value shares = e.Apply<ir::SoftmaxOp>(e.Apply<ir::MaskOp>(scores, positions, Value(), layer.window));
  return e.Wrap(e.Emit<ir::AttentionValuesOp>(ValueOf(q).getType(), shares, stored, positions, sequences, Value()));
}

}  // namespace gemcut
