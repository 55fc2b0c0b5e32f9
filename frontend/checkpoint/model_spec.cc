#include "frontend/checkpoint/model_spec.h"

#include <algorithm>
#include <cmath>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

void FillDerivedSizes(ModelSpec& spec, const Settings& source) {
  if (spec.head_dim == 0 && spec.hidden_size % spec.query_heads != 0) {
    source.Reject(Cat("a hidden size of ", spec.hidden_size, " does not divide among ", spec.query_heads, " heads"));
  }
  if (spec.head_dim == 0) spec.head_dim = spec.hidden_size / spec.query_heads;
  if (spec.kv_heads == 0) spec.kv_heads = spec.query_heads;
  if (spec.feed_forward_size == 0) spec.feed_forward_size = 4 * spec.hidden_size;
  if (spec.query_scalar == 0) spec.query_scalar = spec.head_dim;
  spec.overrides.resize(spec.layers);
  for (LayerOverride& layer : spec.overrides) {
    if (layer.kv_heads == 0) layer.kv_heads = spec.kv_heads;
    if (layer.head_dim == 0) layer.head_dim = spec.head_dim;
    if (layer.feed_forward_size == 0) layer.feed_forward_size = spec.feed_forward_size;
  }
  // Those who add YaRN to a config, as Qwen's makers advise, leave max_position_embeddings as it was.
  spec.context_length = std::max(spec.context_length, spec.rope.StretchedContext());
}

const RopeSpec& RopeOf(const ModelSpec& spec, int64_t index) {
  return spec.sliding[index] && spec.sliding_rope ? *spec.sliding_rope : spec.rope;
}

void CheckLayer(const Family& family, const ModelSpec& spec, int64_t index, const Settings& source) {
  const LayerOverride& layer = spec.overrides[index];
  if (spec.query_heads % layer.kv_heads != 0) {
    source.Reject(Cat(spec.query_heads, " query heads do not divide among ", layer.kv_heads, " key/value heads"));
  }
  if (layer.head_dim > kMaxHeadDim) {
    source.Reject(Cat("the head size is ", layer.head_dim, ", over the limit of ", kMaxHeadDim));
  }
  if (family.rotary && layer.head_dim % 2 != 0) {
    source.Reject(Cat("the head size is ", layer.head_dim, ", but RoPE needs an even one"));
  }
  const RopeSpec& rope = RopeOf(spec, index);
  if (const int64_t count = std::ssize(rope.divisors); count != 0 && count != layer.head_dim / 2) {
    source.Reject(Cat("there are ", count, " RoPE divisors for heads of size ", layer.head_dim));
  }
  if (rope.StretchedContext() != 0 && rope.base == 1) source.Reject("YaRN needs a RoPE base above 1");
}

void CheckSizesAgree(const Family& family, const ModelSpec& spec, const Settings& source) {
  if (std::ssize(spec.sliding) != spec.layers) {
    return source.Reject(Cat("there are ", spec.layers, " layers but ", spec.sliding.size(), " layer types"));
  }
  for (int64_t i = 0; i < spec.layers; ++i) CheckLayer(family, spec, i, source);
  if (spec.experts.chosen > spec.experts.count) {
    source.Reject(Cat("each token takes ", spec.experts.chosen, " experts of only ", spec.experts.count));
  }
  if (spec.growth.rate != 0 && spec.context_length > kMaxGrowthPeriods * spec.growth.period) {
    source.Reject(
        Cat("the context is more than ", kMaxGrowthPeriods, " times the original one of ", spec.growth.period));
  }
}

// The last layer of the same kind that has keys and values of its own.
std::optional<int64_t> KvSource(const ModelSpec& spec, int64_t index, const Settings& source) {
  const int64_t owners = spec.layers - spec.shared_kv_layers;
  if (index < owners) return std::nullopt;
  int64_t owner = owners - 1;
  while (owner >= 0 && spec.sliding[owner] != spec.sliding[index]) --owner;
  if (owner < 0) {
    source.Reject(Cat("layer ", index, " shares keys and values, but no layer of its kind has any"));
  } else if (spec.overrides[owner].kv_heads != spec.overrides[index].kv_heads ||
             spec.overrides[owner].head_dim != spec.overrides[index].head_dim) {
    source.Reject(Cat("layer ", index, " shares the keys and values of layer ", owner, ", whose heads differ"));
  }
  return owner;
}

LayerConfig ExpandLayer(const Family& family, const ModelSpec& spec, int64_t index, const Settings& source) {
  const LayerOverride& own = spec.overrides[index];
  const RopeSpec& rope = RopeOf(spec, index);
  const double scale = 1 / std::sqrt(spec.query_scalar) / (spec.scale_by_depth ? index + 1 : 1);
  // An encoder's file states the whole span around a token.
  const int64_t window = family.encoder && spec.window != 0 ? spec.window / 2 + 1 : spec.window;
  LayerConfig layer = {
      .query_heads = spec.query_heads,
      .kv_heads = own.kv_heads,
      .head_dim = own.head_dim,
      .feed_forward_size = own.feed_forward_size,
      .window = spec.sliding[index] ? window : 0,
      .query_scale = static_cast<float>(scale * rope.amplitude * rope.amplitude),
      .score_cap = static_cast<float>(spec.score_cap),
      .kv_source = KvSource(spec, index, source),
      .gate_cutoff = own.gate_cutoff,
  };
  layer.keys_as_values = own.keys_as_values && !layer.kv_source;
  if (family.rotary) layer.rope = {rope.Frequencies(own.head_dim), spec.adjacent_pairs};
  return layer;
}

void ExpandGrowth(const QueryGrowth& growth, ModelConfig& config) {
  if (growth.rate == 0) return;
  config.query_growth_period = growth.period;
  for (int64_t periods = 0; periods * growth.period < config.context_length; ++periods) {
    config.query_growth.push_back(static_cast<float>(1 + growth.rate * std::log1p(periods)));
  }
}

}  // namespace

std::vector<bool> SlidingPattern(int64_t layers, int64_t period) {
  std::vector<bool> sliding;
  for (int64_t number = 1; number <= layers; ++number) sliding.push_back(period == 0 || number % period != 0);
  return sliding;
}

Activation ActivationNamed(std::string_view name, const Settings& source) {
  if (name == "gelu_pytorch_tanh" || name == "gelu_new" || name == "gelu_fast") return Activation::kGeluTanh;
  if (name == "gelu") return Activation::kGeluErf;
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
      .per_layer_size = spec.per_layer_size,
      .laurel_rank = spec.laurel_rank,
      .experts = spec.experts,
      .draft = spec.draft,
  };
  for (int64_t i = 0; i < spec.layers; ++i) config.layers.push_back(ExpandLayer(family, spec, i, source));
  ExpandGrowth(spec.growth, config);
  if (family.encoder) config.embedding = EmbeddingConfig{.lacks_dense = family.dense_modules != 0};
  RETURN_IF_ERROR(source.status());
  return config;
}

}  // namespace gemcut
