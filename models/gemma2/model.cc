// Gemma 2: a norm before and after each sublayer. Its soft caps and windows are configuration.
#include "models/blocks.h"

namespace gemcut::models::gemma2 {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size);
  return Logits(SandwichLayers(x, step, w, c, HeadNorm::kNone), w, c);
}

}  // namespace gemcut::models::gemma2
