// Llama, and with it Mistral 7B, OpenChat, Nemo and SmolLM2, which differ only in their configs.
#include "models/blocks.h"
#include "models/models.h"

namespace gemcut::models {

Tensor Llama(const Step& step, const Weights& w, const ModelConfig& c) {
  Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = PreNormLayer(x, w / "layers" / i, c, step.cache(i));
  return Logits(x, w, c);
}

}  // namespace gemcut::models
