// Gemma 4's assistant drafts tokens from its target's final state. Its layers attend to the target's KV caches.
#include "models/gemma4/model.h"
#include "models/blocks.h"

namespace gemcut::models::gemma4_assistant {

Proposal Forward(const Step& step, Tensor state, const Weights& target, const Weights& w, const ModelConfig& c) {
  const auto [width, clusters, chosen] = c.draft.value();
  const Tensor embedding = ScaledEmbedding(step.tokens, target / "embed_tokens", c, width, width);
  Tensor x = Linear(embedding, w / "pre_projection.embedding", c.hidden_size);
  x = x + Linear(state, w / "pre_projection.state", c.hidden_size);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i)
    x = gemma4::Layer(x, std::nullopt, w.Layer("layers", i), c, step.cache(i));
  x = RmsNorm(x, w / "norm", c);
  state = Linear(x, w / "post_projection", width);
  if (clusters == 0) return {state, Head(x, w, c), std::nullopt};

  // The clusters of the vocabulary are chosen and scored as experts are.
  const Weights head = w / "masked_embedding";
  const Routing best = Route(Linear(x, head / "centroids", clusters), chosen);
  const int64_t each = c.vocab_size / clusters;
  return {state, Linear(x, head / "clusters", each, best), RowOfChosen(head / "tokens", each, best)};
}

}  // namespace gemcut::models::gemma4_assistant
