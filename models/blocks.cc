#include "models/blocks.h"

namespace gemcut::models {

Tensor RotaryAttention(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache, HeadNorm head_norm) {
  const LayerConfig& layer = c.layers[cache.layer];
  const auto project = [&](std::string_view name, int64_t heads) {
    return SplitHeads(Linear(x, w / name, heads * layer.head_dim), heads);  // [rows, heads, head_dim]
  };
  Tensor q = project("q_proj", layer.query_heads);
  Tensor k = project("k_proj", layer.kv_heads);
  const Tensor v = project("v_proj", layer.kv_heads);
  if (head_norm == HeadNorm::kRms) {
    q = RmsNorm(q, w / "q_norm", c);
    k = RmsNorm(k, w / "k_norm", c);
  }
  q = Rope(q, layer.rope);
  k = Rope(k, layer.rope);
  return Linear(MergeHeads(Attend(q, k, v, cache, layer)), w / "o_proj", c.hidden_size);
}

Tensor GatedFeedForward(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer) {
  const Tensor gate = Activate(Linear(x, w / "gate_proj", layer.feed_forward_size), c.activation);
  const Tensor up = Linear(x, w / "up_proj", layer.feed_forward_size);
  return Linear(gate * up, w / "down_proj", c.hidden_size);
}

Tensor PreNormLayer(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache) {
  x = x + RotaryAttention(RmsNorm(x, w / "input_layernorm", c), w / "self_attn", c, cache, HeadNorm::kNone);
  return x + GatedFeedForward(RmsNorm(x, w / "post_attention_layernorm", c), w / "mlp", c, c.layers[cache.layer]);
}

Tensor Logits(Tensor x, const Weights& w, const ModelConfig& c) {
  const Weights head = w / (c.tied_head ? "embed_tokens" : "lm_head");
  return SoftCap(Linear(RmsNorm(x, w / "norm", c), head, c.vocab_size), c.logit_cap);
}

}  // namespace gemcut::models
