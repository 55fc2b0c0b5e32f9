// Gemma 4. The config says whether a model has per-layer inputs, shared keys and values, and experts.
#include "models/gemma4/model.h"

#include <cmath>
#include <numbers>

#include "models/blocks.h"

namespace gemcut::models::gemma4 {
namespace {

float InverseRoot(int64_t size) { return 1 / std::sqrt(static_cast<float>(size)); }

}  // namespace

// Each token's input to each layer, as [rows, layers, per_layer_size]: part looked up, and part projected from x.
Tensor PerLayerInputs(Tensor x, Tensor tokens, const Weights& w, const ModelConfig& c) {
  const int64_t layers = std::ssize(c.layers);
  const int64_t width = layers * c.per_layer_size;
  const Tensor projected = Linear(x, w / "per_layer_model_projection", width) * InverseRoot(c.hidden_size);
  const Tensor context = RmsNorm(SplitHeads(projected, layers), w / "per_layer_projection_norm", c);
  const Tensor identity = ScaledEmbedding(tokens, w / "embed_tokens_per_layer", c, width, c.per_layer_size);
  return (context + SplitHeads(identity, layers)) * (1 / std::numbers::sqrt2_v<float>);
}

Tensor SelfAttention(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const LayerConfig& layer = c.layers[cache.layer];
  if (!layer.kv_source) {
    const Tensor k = ProjectHeads(x, w / "k_proj", layer.kv_heads, layer);
    const Tensor v = Normalize(layer.keys_as_values ? k : ProjectHeads(x, w / "v_proj", layer.kv_heads, layer), c);
    WriteKv(cache, Rope(RmsNorm(k, w / "k_norm", c), layer.rope), v);
  }
  const Tensor q = RmsNorm(ProjectHeads(x, w / "q_proj", layer.query_heads, layer), w / "q_norm", c);
  return Linear(MergeHeads(Attend(Rope(q, layer.rope), cache)), w / "o_proj", c.hidden_size);
}

namespace {

// The router has a norm of its own, and applies each expert's scale after the routing weights are normalised.
Routing Router(Tensor x, const Weights& w, const ModelConfig& c) {
  const Tensor gain = Parameter(w / "scale", c.hidden_size) * InverseRoot(c.hidden_size);
  Routing routing = Route(Linear(Normalize(x, c) * gain, w / "proj", c.experts.count), c.experts.chosen);
  if (const Weights scales = w / "per_expert_scale"; scales.exists()) {
    routing.shares = routing.shares * OfChosen(scales, routing);
  }
  return routing;
}

// Experts run beside the dense feed-forward, not in its place.
Tensor Mixture(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer) {
  const Tensor dense = GatedFeedForward(RmsNorm(x, w / "pre_feedforward_layernorm", c), w / "mlp", c, layer);
  if (c.experts.count == 0) return dense;
  const Tensor shared = RmsNorm(dense, w / "post_feedforward_layernorm_1", c);
  const Routing routing = Router(x, w / "router", c);
  const Tensor routed = Experts(RmsNorm(x, w / "pre_feedforward_layernorm_2", c), w / "experts", c, routing);
  return shared + RmsNorm(routed, w / "post_feedforward_layernorm_2", c);
}

}  // namespace

// The residual stream, without a norm, gates the token's per-layer input.
Tensor PerLayerTerm(Tensor x, Tensor input, const Weights& w, const ModelConfig& c) {
  const Tensor gate = Activate(Linear(x, w / "per_layer_input_gate", c.per_layer_size), c.activation);
  return RmsNorm(Linear(gate * input, w / "per_layer_projection", c.hidden_size), w / "post_per_layer_input_norm", c);
}

Tensor Layer(Tensor x, std::optional<Tensor> inputs, const Weights& w, const ModelConfig& c, LayerCache cache) {
  const Tensor attended = SelfAttention(RmsNorm(x, w / "input_layernorm", c), w / "self_attn", c, cache);
  x = x + RmsNorm(attended, w / "post_attention_layernorm", c);
  x = x + RmsNorm(Mixture(x, w, c, c.layers[cache.layer]), w / "post_feedforward_layernorm", c);
  if (inputs) x = x + PerLayerTerm(x, TakeHead(*inputs, cache.layer, w), w, c);
  const Weights scalar = w / "layer_scalar";
  return scalar.exists() ? x * Parameter(scalar, 1) : x;
}

Tensor Forward(const Step& step, const Weights& w, const ModelConfig& c) {
  Tensor x = WithSoftTokens(ScaledEmbedding(step.tokens, w / "embed_tokens", c, c.hidden_size, c.hidden_size));
  const auto inputs = c.per_layer_size == 0 ? std::nullopt : std::optional(PerLayerInputs(x, step.tokens, w, c));
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = Layer(x, inputs, w.Layer("layers", i), c, step.cache(i));
  return Logits(x, w, c);
}

}  // namespace gemcut::models::gemma4
