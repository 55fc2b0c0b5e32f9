// Gemma 1: scaled embeddings, and a norm before each sublayer.
#include "models/blocks.h"

namespace gemcut::models::gemma {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size);
  return Logits(PreNormLayers(x, step, w, c), w, c);
}

}  // namespace gemcut::models::gemma
