// Gemma 3's vision tower: SigLIP, then the mean of each cell of patches, a norm and a projection.
#include "models/gemma3_vision/model.h"

#include "models/blocks.h"

namespace gemcut::models::gemma3_vision {
namespace {

Tensor SelfAttention(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const LayerConfig& layer = c.layers[cache.layer];
  const Tensor q = ProjectHeads(x, w / "q_proj", layer.query_heads, layer, Bias::kRequired);
  const Tensor k = ProjectHeads(x, w / "k_proj", layer.kv_heads, layer, Bias::kRequired);
  const Tensor v = ProjectHeads(x, w / "v_proj", layer.kv_heads, layer, Bias::kRequired);
  WriteKv(cache, k, v);
  return Linear(MergeHeads(Attend(q, cache)), w / "out_proj", c.hidden_size, Bias::kRequired);
}

Tensor Layer(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  x = x + SelfAttention(LayerNorm(x, w / "layer_norm1", c), w / "self_attn", c, cache);
  const int64_t width = c.layers[cache.layer].feed_forward_size;
  const Tensor wide = Linear(LayerNorm(x, w / "layer_norm2", c), w / "mlp.fc1", width, Bias::kRequired);
  return x + Linear(Activate(wide, c.activation), w / "mlp.fc2", c.hidden_size, Bias::kRequired);
}

Tensor Forward(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const Tensor cells = step.Neighbours(Siglip(step, w, c, t), t.cell_patches());
  const Tensor pooled = SumHeads(cells) * (1 / static_cast<float>(t.cell_patches()));
  return Linear(RmsNorm(pooled, w / "mm_soft_emb_norm", c), w / "mm_input_projection", t.output_size);
}

}  // namespace

Tensor Siglip(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const Tensor places = Embed(step.Positions(), w / "position_embedding", t.positions, c.hidden_size);
  Tensor x = Linear(step.Features(t.patch_values()), w / "patch_embedding", c.hidden_size, Bias::kRequired) + places;
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = Layer(x, w.Layer("layers", i), c, step.cache(i));
  return LayerNorm(x, w / "post_layernorm", c);
}

std::vector<TowerStage> Stages() { return {{"vision", Forward}}; }

}  // namespace gemcut::models::gemma3_vision
