// Gemma 3n. Each layer computes one of four residual streams, and AltUp (Alternating Updates, Baykal et al. 2023)
// predicts and corrects them all. Attention and the per-layer inputs are Gemma 4's.
#include "models/gemma4/model.h"

#include <array>
#include <numbers>

#include "frontend/builder/functions.h"
#include "models/blocks.h"
#include "models/gemma3n/config.h"

namespace gemcut::models::gemma3n {
namespace {

using Streams = std::array<Tensor, kStreams>;  // The first is the active one.

// A stream's projection, with the same root mean square as the active stream.
Tensor ProjectToMatch(Tensor stream, Tensor active, const Weights& w, const ModelConfig& c) {
  const Tensor projected = Linear(stream, w, c.hidden_size);
  const Tensor own_rms = Sqrt(AtLeast(Mean(projected * projected), 1e-5f));
  return projected * (Sqrt(Mean(active * active)) / own_rms);
}

Streams Widen(Tensor x, const Weights& w, const ModelConfig& c) {
  Streams streams = {x};
  for (int j = 1; j < kStreams; ++j) streams[j] = ProjectToMatch(x, x, w / std::to_string(j - 1), c);
  return streams;
}

Tensor Average(const Streams& x, const Weights& w, const ModelConfig& c) {
  Tensor sum = x[0];
  for (int j = 1; j < kStreams; ++j) sum = sum + ProjectToMatch(x[j], x[0], w / std::to_string(j - 1), c);
  return sum * (1.0f / kStreams);
}

// What each token's coefficients are computed from.
Tensor Modalities(Tensor x, const Weights& w, const ModelConfig& c) {
  const Tensor input = RmsNorm(x, w / "router_norm", c) * (1 / static_cast<float>(c.hidden_size));
  return Tanh(Linear(input, w / "modality_router", kStreams));
}

// predicted[j] = x[j] + sum over k of mix[j][k] * x[k]
Streams Predict(const Streams& x, const Weights& w, const ModelConfig& c) {
  constexpr int kPairs = kStreams * kStreams;
  const Tensor mix = SplitHeads(Linear(Modalities(x[0], w, c), w / "prediction_coefs", kPairs), kPairs);
  Streams predicted = x;
  for (int j = 0; j < kStreams; ++j) {
    for (int k = 0; k < kStreams; ++k) predicted[j] = predicted[j] + x[k] * TakeHead(mix, j * kStreams + k, w);
  }
  return predicted;
}

// corrected[j] = predicted[j] + gain[j] * (computed - predicted[0])
Streams Correct(const Streams& predicted, Tensor computed, const Weights& w, const ModelConfig& c) {
  const Tensor gains = SplitHeads(Linear(Modalities(computed, w, c), w / "correction_coefs", kStreams) + 1, kStreams);
  const Tensor innovation = computed - predicted[0];
  Streams corrected = predicted;
  for (int j = 0; j < kStreams; ++j) corrected[j] = corrected[j] + innovation * TakeHead(gains, j, w);
  return corrected;
}

// LAuReL (Learned Augmented Residual Layer, Menghani et al. 2024): a residual path with a low-rank term.
Tensor Laurel(Tensor x, const Weights& w, const ModelConfig& c) {
  const Tensor low_rank = Linear(Linear(x, w / "linear_left", c.laurel_rank), w / "linear_right", c.hidden_size);
  return x + RmsNorm(low_rank, w / "post_laurel_norm", c);
}

// Statistical top-k (Spark Transformer, You et al. 2025): by how much each element passes a cutoff, which is this many
// standard deviations above the row's mean.
Tensor GaussianTopK(Tensor x, float deviations) {
  const Tensor centred = x - Mean(x);
  return AtLeast(centred - Sqrt(Mean(centred * centred)) * deviations, 0);
}

Tensor SparseFeedForward(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer) {
  if (!layer.gate_cutoff) return GatedFeedForward(x, w, c, layer);
  const Tensor gate = GaussianTopK(Linear(x, w / "gate_proj", layer.feed_forward_size), *layer.gate_cutoff);
  const Tensor up = Linear(x, w / "up_proj", layer.feed_forward_size);
  return Linear(Activate(gate, c.activation) * up, w / "down_proj", c.hidden_size);
}

Tensor Compute(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const Tensor input = RmsNorm(x, w / "input_layernorm", c);
  const Tensor attended = gemma4::SelfAttention(input, w / "self_attn", c, cache);
  const Tensor augmented = Laurel(input, w / "laurel", c);
  x = (x + RmsNorm(attended, w / "post_attention_layernorm", c) + augmented) * (1 / std::numbers::sqrt2_v<float>);
  const Tensor mixed =
      SparseFeedForward(RmsNorm(x, w / "pre_feedforward_layernorm", c), w / "mlp", c, c.layers[cache.layer]);
  return x + RmsNorm(mixed, w / "post_feedforward_layernorm", c);
}

// The active stream gates the per-layer input, which only the other streams receive.
Streams Layer(Streams x, Tensor inputs, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const Weights altup = w / "altup";
  const Streams predicted = Predict(x, altup, c);
  x = Correct(predicted, Compute(predicted[0], w, c, cache), altup, c);
  const Tensor scaled = x[0] * Parameter(altup / "correct_output_scale", c.hidden_size);
  const Tensor term = gemma4::PerLayerTerm(scaled, TakeHead(inputs, cache.layer, w), w, c);
  for (int j = 1; j < kStreams; ++j) x[j] = x[j] + term;
  return x;
}

}  // namespace

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  const Tensor embedded = ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size);
  const Tensor inputs = gemma4::PerLayerInputs(embedded, step.tokens, w, c);
  Streams x = Widen(embedded, w / "altup_projections", c);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = Layer(x, inputs, w.Layer("layers", i), c, step.cache(i));
  return Logits(Average(x, w / "altup_unembed_projections", c), w, c);
}

}  // namespace gemcut::models::gemma3n
