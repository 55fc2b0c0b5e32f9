#include "models/blocks.h"

#include <cmath>

namespace gemcut::models {
namespace {

Tensor SandwichLayer(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache, HeadNorm head_norm) {
  const Tensor attended = RotaryAttention(RmsNorm(x, w / "input_layernorm", c), w / "self_attn", c, cache, head_norm);
  x = x + RmsNorm(attended, w / "post_attention_layernorm", c);
  const Tensor mixed =
      GatedFeedForward(RmsNorm(x, w / "pre_feedforward_layernorm", c), w / "mlp", c, c.layers[cache.layer]);
  return x + RmsNorm(mixed, w / "post_feedforward_layernorm", c);
}

}  // namespace

Tensor ProjectHeads(Tensor x, const Weights& w, int64_t heads, const LayerConfig& layer, Bias bias) {
  return SplitHeads(Linear(x, w, heads * layer.head_dim, bias), heads);
}

Tensor RotaryAttention(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache, HeadNorm head_norm) {
  const LayerConfig& layer = c.layers[cache.layer];
  Tensor q = ProjectHeads(x, w / "q_proj", layer.query_heads, layer);
  Tensor k = ProjectHeads(x, w / "k_proj", layer.kv_heads, layer);
  const Tensor v = ProjectHeads(x, w / "v_proj", layer.kv_heads, layer);
  if (head_norm == HeadNorm::kRms) {
    q = RmsNorm(q, w / "q_norm", c);
    k = RmsNorm(k, w / "k_norm", c);
  }
  q = Rope(q, layer.rope);
  if (!c.query_growth.empty()) {
    const Tensor growth = ByPosition(w / "q_proj", c.query_growth, c.query_growth_period);
    q = SplitHeads(MergeHeads(q) * growth, layer.query_heads);
  }
  WriteKv(cache, Rope(k, layer.rope), v);
  return Linear(MergeHeads(Attend(q, cache)), w / "o_proj", c.hidden_size);
}

Tensor GatedFeedForward(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer) {
  const Tensor gate = Activate(Linear(x, w / "gate_proj", layer.feed_forward_size), c.activation);
  const Tensor up = Linear(x, w / "up_proj", layer.feed_forward_size);
  return Linear(gate * up, w / "down_proj", c.hidden_size);
}

Tensor Experts(Tensor x, const Weights& w, const ModelConfig& c, const Routing& routing) {
  const Tensor gate = Activate(Linear(x, w / "gate_proj", c.experts.width, routing), c.activation);
  const Tensor up = Linear(x, w / "up_proj", c.experts.width, routing);
  return SumHeads(Linear(gate * up, w / "down_proj", c.hidden_size, routing) * routing.shares);
}

Tensor PreNormLayers(Tensor x, const Caches& step, const Weights& w, const ModelConfig& c, HeadNorm head_norm,
                     FeedForward* feed_forward) {
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) {
    const Weights layer = w.Layer("layers", i);
    x = x + RotaryAttention(RmsNorm(x, layer / "input_layernorm", c), layer / "self_attn", c, step.cache(i), head_norm);
    x = x + feed_forward(RmsNorm(x, layer / "post_attention_layernorm", c), layer / "mlp", c, c.layers[i]);
  }
  return x;
}

Tensor SandwichLayers(Tensor x, const Caches& step, const Weights& w, const ModelConfig& c, HeadNorm head_norm) {
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) {
    x = SandwichLayer(x, w.Layer("layers", i), c, step.cache(i), head_norm);
  }
  return x;
}

// The rows are scaled, and not the table, because the tied head reads it unscaled.
Tensor ScaledEmbedding(Tensor ids, const Weights& w, const ModelConfig& c, int64_t width, int64_t unit) {
  return Embed(ids, w, c.vocab_size, width) * std::sqrt(static_cast<float>(unit));
}

Tensor Head(Tensor x, const Weights& w, const ModelConfig& c) {
  return Linear(x, w / (c.tied_head ? "embed_tokens" : "lm_head"), c.vocab_size);
}

Tensor Logits(Tensor x, const Weights& w, const ModelConfig& c) {
  return SoftCap(Head(OfferState(RmsNorm(x, w / "norm", c)), w, c), c.logit_cap);
}

Tensor TextEmbedding(Tensor x, const Weights& w, const ModelConfig& c) {
  const EmbeddingConfig embedding = c.embedding.value_or(EmbeddingConfig());
  x = Pool(x, embedding.pooling);
  for (int64_t i = 0; i < std::ssize(embedding.dense_sizes); ++i) {
    x = Linear(x, w / "dense" / std::to_string(i), embedding.dense_sizes[i]);
  }
  return embedding.normalize ? ToUnitLength(x) : x;
}

}  // namespace gemcut::models
