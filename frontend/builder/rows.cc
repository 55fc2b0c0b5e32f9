// The part of the builder that handles each row alone.
#include <cmath>

#include "frontend/builder/emitter.h"

namespace gemcut {
namespace {

Tensor Mean(const Emitter& e, Tensor x) {
  const auto type = mlir::cast<mlir::RankedTensorType>(ValueOf(x).getType());
  return e.Emit<ir::MeanOp>(type.getRank() == 3 ? RowsLike(x, {Heads(x), 1}) : RowsLike(x, {1}), x);
}

Tensor DivideByRms(const Emitter& e, Tensor x, float epsilon) {
  const Tensor mean_square = Mean(e, e.Apply<ir::MulOp>(x, x));
  return e.Apply<ir::MulOp>(x, e.Apply<ir::RsqrtOp>(e.Apply<ir::ShiftOp>(mean_square, llvm::APFloat(epsilon))));
}

}  // namespace

Weights Weights::operator/(std::string_view child) const {
  return {graph, Cat(path, path.empty() ? "" : ".", child), layer};
}

Weights Weights::Layer(std::string_view list, int64_t index) const {
  return {graph, Cat((*this / list).path, ".", index), index};
}

bool Weights::exists() const { return !graph->ShapeOf(*this).empty(); }

Tensor OfferState(Tensor state) {
  state.graph->set_state(state);
  return state;
}

// A row of text has a factor of 1 and a term of 0, so it keeps its bits.
Tensor WithSoftTokens(Tensor embeddings) {
  Graph& graph = *embeddings.graph;
  if (!graph.takes_soft_tokens()) return embeddings;
  const Emitter e(Weights{&graph, "inputs_embeds"});
  const Tensor soft_tokens = graph.FloatInput(kSoftTokensInput, Width(embeddings));
  const Tensor is_text = e.Apply<ir::ScaleOp>(graph.FloatInput(kIsSoftInput, 1), llvm::APFloat(-1.0f)) + 1.0f;
  return graph.ModuleOutput(e.Apply<ir::AddOp>(embeddings * is_text, soft_tokens));
}

Tensor operator+(Tensor a, Tensor b) { return Emitter(b).Apply<ir::AddOp>(a, b); }
Tensor operator-(Tensor a, Tensor b) { return Emitter(b).Apply<ir::SubOp>(a, b); }
Tensor operator*(Tensor a, Tensor b) { return Emitter(b).Apply<ir::MulOp>(a, b); }
Tensor operator/(Tensor a, Tensor b) { return Emitter(b).Apply<ir::DivOp>(a, b); }
Tensor operator+(Tensor x, float term) { return Emitter(x).Apply<ir::ShiftOp>(x, llvm::APFloat(term)); }
Tensor operator*(Tensor x, float factor) { return Emitter(x).Apply<ir::ScaleOp>(x, llvm::APFloat(factor)); }
Tensor Exp(Tensor x) { return Emitter(x).Apply<ir::ExpOp>(x); }

// A bound is a weight and not an attribute, so that layers with different bounds share their kernels.
Tensor AtLeast(Tensor x, float bound) { return Emitter(x).Apply<ir::MaxOp>(x, Emitter(x).Constant(bound)); }
Tensor AtMost(Tensor x, float bound) { return Emitter(x).Apply<ir::MinOp>(x, Emitter(x).Constant(bound)); }

Tensor Activate(Tensor x, Activation activation) {
  const Emitter e(x);
  if (activation == Activation::kSilu) return e.Apply<ir::SiluOp>(x);
  return activation == Activation::kGeluErf ? e.Apply<ir::GeluErfOp>(x) : e.Apply<ir::GeluTanhOp>(x);
}

Tensor SoftCap(Tensor x, float cap) { return cap == 0 ? x : Emitter(x).Apply<ir::TanhOp>(x * (1 / cap)) * cap; }

Tensor Parameter(const Weights& tensor, int64_t size) { return tensor.graph->LoadVector(tensor, {size}); }

Tensor Mean(Tensor x) { return Mean(Emitter(x), x); }

Tensor Normalize(Tensor x, const ModelConfig& config) { return DivideByRms(Emitter(x), x, config.epsilon); }

Tensor RmsNorm(Tensor x, const Weights& w, const ModelConfig& config) {
  const Emitter e(w);
  Tensor gain = Parameter(w / "weight", Width(x));
  if (config.gain_offset != 0) gain = e.Apply<ir::ShiftOp>(gain, llvm::APFloat(config.gain_offset));
  return w.graph->ModuleOutput(DivideByRms(e, x, config.epsilon) * gain);
}

Tensor LayerNorm(Tensor x, const Weights& w, const ModelConfig& config) {
  const Emitter e(w);
  const Tensor gain = Parameter(w / "weight", Width(x));
  const Tensor bias = Parameter(w / "bias", Width(x));
  return w.graph->ModuleOutput(DivideByRms(e, e.Apply<ir::SubOp>(x, Mean(e, x)), config.epsilon) * gain + bias);
}

// The epsilon only keeps a row of zeros finite.
Tensor ToUnitLength(Tensor x) {
  return DivideByRms(Emitter(x), x, 1e-30f) * (1 / std::sqrt(static_cast<float>(Width(x))));
}

Tensor SplitHeads(Tensor x, int64_t heads) {
  return Emitter(x).Emit<ir::ReshapeOp>(RowsLike(x, {heads, Width(x) / heads}), x);
}

Tensor MergeHeads(Tensor x) { return Emitter(x).Emit<ir::ReshapeOp>(RowsLike(x, {Heads(x) * Width(x)}), x); }
Tensor TakeHead(Tensor x, int64_t head, const Weights& user) {
  return Emitter(user).Emit<ir::TakeHeadOp>(RowsLike(x, {Width(x)}), x, head);
}
Tensor SumHeads(Tensor x) { return Emitter(x).Emit<ir::SumHeadsOp>(RowsLike(x, {Width(x)}), x); }

Tensor Permute(Tensor x, const std::vector<float>& order) {
  const Emitter e(x);
  return e.Apply<ir::PermuteOp>(x, e.Constant(order));
}

}  // namespace gemcut
