// Gemma 1, 2 and 3, and EmbeddingGemma. Their caps, windows and rotary bases are configuration.
#include "models/blocks.h"
#include "models/models.h"

namespace gemcut::models {
namespace {

Tensor Embedding(const Step& step, const Weights& w, const ModelConfig& c) {
  return ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size);
}

// From Gemma 2 on, both the input and the output of each sublayer are normalised.
Tensor SandwichLayer(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache, HeadNorm head_norm) {
  const Tensor attended = RotaryAttention(RmsNorm(x, w / "input_layernorm", c), w / "self_attn", c, cache, head_norm);
  x = x + RmsNorm(attended, w / "post_attention_layernorm", c);
  const Tensor mixed =
      GatedFeedForward(RmsNorm(x, w / "pre_feedforward_layernorm", c), w / "mlp", c, c.layers[cache.layer]);
  return x + RmsNorm(mixed, w / "post_feedforward_layernorm", c);
}

Tensor Stack(const Step& step, const Weights& w, const ModelConfig& c, HeadNorm head_norm) {
  Tensor x = Embedding(step, w, c);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i)
    x = SandwichLayer(x, w.Layer("layers", i), c, step.cache(i), head_norm);
  return x;
}

}  // namespace

Tensor Gemma(const Step& step, const Weights& w, const ModelConfig& c) {
  return Logits(PreNormLayers(Embedding(step, w, c), step, w, c), w, c);
}

Tensor Gemma2(const Step& step, const Weights& w, const ModelConfig& c) {
  return Logits(Stack(step, w, c, HeadNorm::kNone), w, c);
}

Tensor Gemma3(const Step& step, const Weights& w, const ModelConfig& c) {
  return Logits(Stack(step, w, c, HeadNorm::kRms), w, c);
}

Tensor EmbeddingGemma(const Step& step, const Weights& w, const ModelConfig& c) {
  return TextEmbedding(RmsNorm(Stack(step, w, c, HeadNorm::kRms), w / "norm", c), w, c);
}

}  // namespace gemcut::models
