// Llama and its kin. Mistral 7B, OpenChat, Nemo, Ministral, Mistral Small, SmolLM2 and Qwen2 differ from it only in
// their configs and biases.
#include "models/blocks.h"
#include "models/models.h"

namespace gemcut::models {
namespace {

Tensor Decoder(const Step& step, const Weights& w, const ModelConfig& c, HeadNorm head_norm,
               FeedForward* feed_forward) {
  const Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  return Logits(PreNormLayers(x, step, w, c, head_norm, feed_forward), w, c);
}

Tensor RoutedFeedForward(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& /*layer*/) {
  return Experts(x, w / "experts", c, Route(Linear(x, w / "gate", c.experts.count), c.experts.chosen));
}

}  // namespace

Tensor Llama(const Step& step, const Weights& w, const ModelConfig& c) {
  return Decoder(step, w, c, HeadNorm::kNone, GatedFeedForward);
}

Tensor Mixtral(const Step& step, const Weights& w, const ModelConfig& c) {
  return Decoder(step, w, c, HeadNorm::kNone, RoutedFeedForward);
}

Tensor Qwen3(const Step& step, const Weights& w, const ModelConfig& c) {
  return Decoder(step, w, c, HeadNorm::kRms, GatedFeedForward);
}

}  // namespace gemcut::models
