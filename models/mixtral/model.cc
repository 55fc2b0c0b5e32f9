// Mixtral: Llama with a mixture of experts in place of each feed-forward.
#include "models/blocks.h"

namespace gemcut::models::mixtral {
namespace {

Tensor RoutedFeedForward(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& /*layer*/) {
  return Experts(x, w / "experts", c, Route(Linear(x, w / "gate", c.experts.count), c.experts.chosen));
}

}  // namespace

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor x = Embed(step.tokens, w / "embed_tokens", c.vocab_size, c.hidden_size);
  return Logits(PreNormLayers(x, step, w, c, HeadNorm::kNone, RoutedFeedForward), w, c);
}

}  // namespace gemcut::models::mixtral
