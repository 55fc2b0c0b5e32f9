// BERT, as a text encoder or a reranker: learned positions, biases everywhere, and a layer norm after each sum.
#include "models/blocks.h"

namespace gemcut::models::bert {
namespace {

// In a single text every token has the first type, so family.cc keeps only that row of the table.
Tensor Embeddings(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor words = Embed(step.tokens, w / "word_embeddings", c.vocab_size, c.hidden_size);
  const Tensor typed = words + (c.IsReranker() ? EmbedTokenTypes(w / "token_type_embeddings", c)
                                               : Parameter(w / "token_type_embeddings.weight", c.hidden_size));
  return LayerNorm(typed + EmbedPositions(w / "position_embeddings", c), w / "LayerNorm", c);
}

Tensor SelfAttention(Tensor x, const Weights& w, const LayerConfig& layer, LayerCache cache) {
  const Tensor q = ProjectHeads(x, w / "query", layer.query_heads, layer, Bias::kRequired);
  const Tensor k = ProjectHeads(x, w / "key", layer.kv_heads, layer, Bias::kRequired);
  const Tensor v = ProjectHeads(x, w / "value", layer.kv_heads, layer, Bias::kRequired);
  WriteKv(cache, k, v);
  return MergeHeads(Attend(q, cache));
}

Tensor AddAndNorm(Tensor x, Tensor update, const Weights& w, const ModelConfig& c) {
  return LayerNorm(x + Linear(update, w / "dense", c.hidden_size, Bias::kRequired), w / "LayerNorm", c);
}

Tensor Layer(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const LayerConfig& layer = c.layers[cache.layer];
  x = AddAndNorm(x, SelfAttention(x, w / "attention.self", layer, cache), w / "attention.output", c);
  const Tensor wide = Linear(x, w / "intermediate.dense", layer.feed_forward_size, Bias::kRequired);
  return AddAndNorm(x, Activate(wide, c.activation), w / "output", c);
}

// A soft cap of 1 is tanh.
Tensor Relevance(Tensor x, const Weights& w, const ModelConfig& c) {
  const Tensor pooled =
      SoftCap(Linear(Pool(x, Pooling::kFirst), w / "pooler.dense", c.hidden_size, Bias::kRequired), 1);
  return Linear(pooled, w / "classifier", 1, Bias::kRequired);
}

}  // namespace

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  Tensor x = Embeddings(step, w / "embeddings", c);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = Layer(x, w.Layer("encoder.layer", i), c, step.cache(i));
  return c.IsReranker() ? Relevance(x, w, c) : TextEmbedding(x, w, c);
}

}  // namespace gemcut::models::bert
