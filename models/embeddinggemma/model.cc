// EmbeddingGemma: Gemma 3 as a text encoder.
#include "models/blocks.h"

namespace gemcut::models::embeddinggemma {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size);
  return TextEmbedding(RmsNorm(SandwichLayers(x, step, w, c, HeadNorm::kRms), w / "norm", c), w, c);
}

}  // namespace gemcut::models::embeddinggemma
