// Qwen3: Llama with a norm on each query and key head.
#include "models/blocks.h"

namespace gemcut::models::qwen3 {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  return Logits(PreNormLayers(x, step, w, c, HeadNorm::kRms), w, c);
}

}  // namespace gemcut::models::qwen3
