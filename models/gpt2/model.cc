// GPT-2: learned positions, layer norms, biases everywhere and an ungated feed-forward.
#include "frontend/builder/builder.h"

namespace gemcut::models::gpt2 {
namespace {

Tensor SelfAttention(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const LayerConfig& layer = c.layers[cache.layer];
  std::vector<Tensor> qkv = SplitLinear(x, w / "c_attn", 3, c.hidden_size);
  for (Tensor& part : qkv) part = SplitHeads(part, layer.query_heads);
  WriteKv(cache, qkv[1], qkv[2]);
  return Linear(MergeHeads(Attend(qkv[0], cache)), w / "c_proj", c.hidden_size, Bias::kRequired);
}

Tensor Layer(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  x = x + SelfAttention(LayerNorm(x, w / "ln_1", c), w / "attn", c, cache);
  const int64_t width = c.layers[cache.layer].feed_forward_size;
  const Tensor wide = Linear(LayerNorm(x, w / "ln_2", c), w / "mlp.c_fc", width, Bias::kRequired);
  return x + Linear(Activate(wide, c.activation), w / "mlp.c_proj", c.hidden_size, Bias::kRequired);
}

}  // namespace

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor words = Embed(step.tokens, w / "wte", c.vocab_size, c.hidden_size);
  Tensor x = words + EmbedPositions(w / "wpe", c);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = Layer(x, w.Layer("h", i), c, step.cache(i));
  return Linear(LayerNorm(x, w / "ln_f", c), w / (c.tied_head ? "wte" : "lm_head"), c.vocab_size);
}

}  // namespace gemcut::models::gpt2
