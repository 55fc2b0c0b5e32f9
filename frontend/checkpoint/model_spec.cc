#include "frontend/checkpoint/model_spec.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

float Scaled(float frequency, const RopeSpec& rope) {
  const auto factor = static_cast<float>(rope.factor);
  if (!rope.band) return frequency / factor;
  const auto [low, high, original_context] = *rope.band;
  const float wavelength = 2 * std::numbers::pi_v<float> / frequency;
  const float turns = static_cast<float>(original_context) / wavelength;
  const float kept = std::clamp((turns - static_cast<float>(low)) / static_cast<float>(high - low), 0.0f, 1.0f);
  return (1 - kept) * frequency / factor + kept * frequency;
}

// Each step rounds to f32, as in transformers: far positions multiply any difference. The power is taken in double,
// so that its rounding does not depend on the C library.
std::vector<float> Frequencies(const RopeSpec& rope, int64_t head_dim) {
  std::vector<float> frequencies;
  for (int64_t i = 0; i < head_dim / 2; ++i) {
    const float exponent = static_cast<float>(2 * i) / static_cast<float>(head_dim);
    const auto period = static_cast<float>(std::pow(static_cast<float>(rope.base), double{exponent}));
    frequencies.push_back(Scaled(1 / period, rope) / (rope.divisors.empty() ? 1 : rope.divisors[i]));
  }
  return frequencies;
}

void FillDerivedSizes(ModelSpec& spec, const Settings& source) {
  if (spec.head_dim == 0 && spec.hidden_size % spec.query_heads != 0) {
    source.Reject(Cat("a hidden size of ", spec.hidden_size, " does not divide among ", spec.query_heads, " heads"));
  }
  if (spec.head_dim == 0) spec.head_dim = spec.hidden_size / spec.query_heads;
  if (spec.kv_heads == 0) spec.kv_heads = spec.query_heads;
  if (spec.feed_forward_size == 0) spec.feed_forward_size = 4 * spec.hidden_size;
  if (spec.query_scalar == 0) spec.query_scalar = spec.head_dim;
}

void CheckSizesAgree(const Family& family, const ModelSpec& spec, const Settings& source) {
  if (spec.query_heads % spec.kv_heads != 0) {
    source.Reject(Cat(spec.query_heads, " query heads do not divide among ", spec.kv_heads, " key/value heads"));
  }
  if (spec.head_dim > kMaxHeadDim) {
    source.Reject(Cat("the head size is ", spec.head_dim, ", over the limit of ", kMaxHeadDim));
  }
  if (family.rotary && spec.head_dim % 2 != 0) {
    source.Reject(Cat("the head size is ", spec.head_dim, ", but RoPE needs an even one"));
  }
  if (std::ssize(spec.sliding) != spec.layers) {
    source.Reject(Cat("there are ", spec.layers, " layers but ", spec.sliding.size(), " layer types"));
  }
  if (const int64_t count = std::ssize(spec.rope.divisors); count != 0 && count != spec.head_dim / 2) {
    source.Reject(Cat("there are ", count, " RoPE divisors for heads of size ", spec.head_dim));
  }
}

LayerConfig ExpandLayer(const Family& family, const ModelSpec& spec, int64_t index) {
  const bool sliding = spec.sliding[index];
  LayerConfig layer = {
      .query_heads = spec.query_heads,
      .kv_heads = spec.kv_heads,
      .head_dim = spec.head_dim,
      .feed_forward_size = spec.feed_forward_size,
      .window = sliding ? spec.window : 0,
      .query_scale = static_cast<float>(1 / std::sqrt(spec.query_scalar) / (spec.scale_by_depth ? index + 1 : 1)),
      .score_cap = static_cast<float>(spec.score_cap),
  };
  const RopeSpec& rope = sliding && spec.sliding_rope ? *spec.sliding_rope : spec.rope;
  if (family.rotary) layer.rope = {Frequencies(rope, spec.head_dim), spec.adjacent_pairs};
  return layer;
}

}  // namespace

std::vector<bool> SlidingPattern(int64_t layers, int64_t period) {
  std::vector<bool> sliding;
  for (int64_t number = 1; number <= layers; ++number) sliding.push_back(period == 0 || number % period != 0);
  return sliding;
}

Activation ActivationNamed(std::string_view name, const Settings& source) {
  if (name == "gelu_pytorch_tanh" || name == "gelu_new" || name == "gelu_fast") return Activation::kGeluTanh;
  if (name != "silu" && name != "swish") source.Refuse(Cat("the activation ", Quoted(name)));
  return Activation::kSilu;
}

absl::StatusOr<ModelConfig> Expand(const Family& family, ModelSpec spec, const Settings& source) {
  RETURN_IF_ERROR(source.status());
  FillDerivedSizes(spec, source);
  CheckSizesAgree(family, spec, source);
  RETURN_IF_ERROR(source.status());
  ModelConfig config = {
      .family = std::string(family.name),
      .hidden_size = spec.hidden_size,
      .context_length = spec.context_length,
      .epsilon = static_cast<float>(spec.epsilon),
      .logit_cap = static_cast<float>(spec.logit_cap),
      .tied_head = spec.tied_head,
      .activation = spec.activation,
  };
  for (int64_t i = 0; i < spec.layers; ++i) config.layers.push_back(ExpandLayer(family, spec, i));
  return config;
}

}  // namespace gemcut
