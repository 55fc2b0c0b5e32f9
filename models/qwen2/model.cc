// Qwen2: Llama with biases on queries, keys and values, which each linear adds when the checkpoint has them.
#include "models/blocks.h"

namespace gemcut::models::qwen2 {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  return Logits(PreNormLayers(x, step, w, c), w, c);
}

}  // namespace gemcut::models::qwen2
