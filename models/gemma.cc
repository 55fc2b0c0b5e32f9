// Gemma 1, 2 and 3. Their caps, windows and rotary bases are configuration.
#include <cmath>

#include "models/blocks.h"
#include "models/models.h"

namespace gemcut::models {
namespace {

// From Gemma 2 on, both the input and the output of each sublayer are normalised.
template <HeadNorm kHeadNorm>
Tensor SandwichLayer(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache) {
  const Tensor attended = RotaryAttention(RmsNorm(x, w / "input_layernorm", c), w / "self_attn", c, cache, kHeadNorm);
  x = x + RmsNorm(attended, w / "post_attention_layernorm", c);
  const Tensor mixed =
      GatedFeedForward(RmsNorm(x, w / "pre_feedforward_layernorm", c), w / "mlp", c, c.layers[cache.layer]);
  return x + RmsNorm(mixed, w / "post_feedforward_layernorm", c);
}

Tensor Decoder(const Step& step, const Weights& w, const ModelConfig& c, decltype(PreNormLayer) layer) {
  // Scale the rows, not the table, because the tied head reads it unscaled.
  Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  x = x * std::sqrt(static_cast<float>(c.hidden_size));
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = layer(x, w / "layers" / i, c, step.cache(i));
  return Logits(x, w, c);
}

}  // namespace

Tensor Gemma(const Step& step, const Weights& w, const ModelConfig& c) { return Decoder(step, w, c, PreNormLayer); }

Tensor Gemma2(const Step& step, const Weights& w, const ModelConfig& c) {
  return Decoder(step, w, c, SandwichLayer<HeadNorm::kNone>);
}

Tensor Gemma3(const Step& step, const Weights& w, const ModelConfig& c) {
  return Decoder(step, w, c, SandwichLayer<HeadNorm::kRms>);
}

}  // namespace gemcut::models
