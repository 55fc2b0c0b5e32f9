// The part of the builder that knows where a row stands in its sequence.
#include "frontend/builder/emitter.h"

namespace gemcut {
namespace {

// The module that holds the one that made `x`: "self_attn" for the output of its "q_proj".
Weights ParentOf(Tensor x) {
  return Weights{x.graph, std::string(ModuleOf(ir::NameOf(ValueOf(x).getLoc()))), LayerOf(x)};
}

Tensor AnglesAt(Tensor positions, const RopeConfig& rope) {
  const Emitter shared(Weights{positions.graph, "rotary_emb"});
  return shared.Emit<ir::RopeAnglesOp>(RowsLike(positions, {2 * std::ssize(rope.frequencies)}), positions,
                                       shared.Constant(rope.frequencies));
}

// Each pair takes its cosine and sine from the angles of the patch's column, or from those of its row.
Tensor GridAngles(Graph& graph, const RopeConfig& rope) {
  const auto part = [&](const char* input, bool is_row) {
    std::vector<float> mask;
    for (int half = 0; half < 2; ++half) {
      for (const bool by_row : rope.by_grid_row) mask.push_back(by_row == is_row ? 1 : 0);
    }
    const Tensor angles = AnglesAt(graph.IndexInput(input), rope);
    return angles * Emitter(angles).Constant(mask);
  };
  const Tensor by_column = part(kGridXInput, false);
  return by_column + part(kGridYInput, true);
}

// The last position that each row sees. Null for its own.
mlir::Value Until(const Emitter& e, Graph& graph, const LayerConfig& layer) {
  const ModelConfig& config = graph.config();
  if (config.embedding) {
    return ValueOf(
        e.Apply<ir::LastPositionsOp>(graph.input(kPositionsInput), graph.input(kSequencesInput), layer.window));
  }
  const bool sees_whole_images = config.soft_tokens == ImageAttention::kAllLayers ||
                                 (config.soft_tokens == ImageAttention::kSlidingLayers && layer.window != 0);
  return config.tower || (graph.takes_soft_tokens() && sees_whole_images) ? ValueOf(graph.IndexInput(kUntilInput))
                                                                          : mlir::Value();
}

}  // namespace

Tensor Rope(Tensor heads, const RopeConfig& rope) {
  Graph& graph = *heads.graph;
  const Tensor angles = rope.by_grid_row.empty() ? AnglesAt(graph.rotary_positions(), rope) : GridAngles(graph, rope);
  if (!rope.order.empty()) heads = Permute(heads, rope.order);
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
  const mlir::Value until = Until(e, graph, layer);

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
