// The part of the builder that knows where a row stands in its sequence.
#include "frontend/builder/emitter.h"

namespace gemcut {
namespace {

// The module that holds the one that made `x`: "self_attn" for the output of its "q_proj".
Weights ParentOf(Tensor x) {
  return Weights{x.graph, std::string(ModuleOf(ir::NameOf(ValueOf(x).getLoc()))), LayerOf(x)};
}

}  // namespace

Tensor Rope(Tensor heads, const RopeConfig& rope) {
  const Emitter shared(Weights{heads.graph, "rotary_emb"});
  const Tensor positions = heads.graph->rotary_positions();
  const Tensor angles =
      shared.Emit<ir::RopeAnglesOp>(RowsLike(positions, {Width(heads)}), positions, shared.Constant(rope.frequencies));
  return Emitter(heads).Apply<ir::RopeOp>(heads, angles, rope.adjacent_pairs);
}

Tensor ByPosition(const Weights& w, const std::vector<float>& factors, int64_t period) {
  const Emitter e(w);
  const Tensor positions = w.graph->input(kPositionsInput);
  return e.Emit<ir::ByPositionOp>(RowsLike(positions, {1}), positions, e.Constant(factors), period);
}

void WriteKv(LayerCache cache, Tensor k, Tensor v) {
  Graph& graph = *cache.graph;
  Tensor& stored = graph.cache(cache.layer);
  stored = Emitter(ParentOf(k))
               .Apply<ir::CacheWriteOp>(stored, k, v, graph.input(kPositionsInput), graph.input(kSequencesInput));
}

Tensor Attend(Tensor q, LayerCache cache) {
  const Emitter e(ParentOf(q));
  Graph& graph = *cache.graph;
  const LayerConfig& layer = graph.config().layers[cache.layer];
  const Tensor stored = graph.cache(cache.layer);
  const Tensor positions = graph.input(kPositionsInput);
  const Tensor sequences = graph.input(kSequencesInput);
  const mlir::Value until =
      graph.config().embedding ? ValueOf(e.Apply<ir::LastPositionsOp>(positions, sequences, layer.window)) : mlir::Value();

  const Tensor products = e.Emit<ir::AttentionScoresOp>(RowsLike(q, {Heads(q), mlir::ShapedType::kDynamic}), q, stored,
                                                        positions, sequences, until);
  const Tensor scores = SoftCap(products * layer.query_scale, layer.score_cap);
  const Tensor shares = e.Apply<ir::SoftmaxOp>(e.Apply<ir::MaskOp>(scores, positions, until, layer.window));
  return e.Emit<ir::AttentionValuesOp>(ValueOf(q).getType(), shares, stored, positions, sequences, until);
}

Tensor Pool(Tensor x, Pooling pooling) {
  const Emitter e(Weights{x.graph, "pooling"});
  const mlir::Type type = ir::WantedOnly(ValueOf(x).getType());
  const Tensor wanted = x.graph->input(kWantedInput);
  if (pooling == Pooling::kLast) return e.Emit<ir::SelectRowsOp>(type, x, wanted);
  return e.Emit<ir::PoolOp>(type, x, x.graph->input(kPositionsInput), wanted, pooling == Pooling::kFirst);
}

}  // namespace gemcut
