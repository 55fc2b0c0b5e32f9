// Gemma 3: Gemma 2 with a norm on each query and key head. Its windows and RoPE bases are configuration.
#include "models/blocks.h"

namespace gemcut::models::gemma3 {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size);
  return Logits(SandwichLayers(WithSoftTokens(x), step, w, c, HeadNorm::kRms), w, c);
}

}  // namespace gemcut::models::gemma3
