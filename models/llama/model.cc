// Llama. Mistral 7B, OpenChat, Nemo, Ministral, Mistral Small and SmolLM2 differ from it only in their configs.
#include "models/blocks.h"

namespace gemcut::models::llama {

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  return Logits(PreNormLayers(WithSoftTokens(x), step, w, c), w, c);
}

}  // namespace gemcut::models::llama
