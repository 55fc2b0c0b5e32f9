#include "frontend/checkpoint/gguf_config.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/model_spec.h"

namespace gemcut {
namespace {

struct Architecture {
  std::string_view name;
  const Family* family;
  ModelSpec defaults;
  // GGUF has no key for query_pre_attn_scalar. It is the head size, except at this depth, which is the 27B model's.
  int64_t layers_of_27b = 0;
  std::string_view epsilon_key = "attention.layer_norm_rms_epsilon";
};

const Architecture kArchitectures[] = {
    {.name = "gemma", .family = &kGemma},
    {.name = "gemma2",
     .family = &kGemma2,
     .defaults = {.window = 4096, .score_cap = 50, .logit_cap = 30},
     .layers_of_27b = 46},
    {.name = "gemma3", .family = &kGemma3, .layers_of_27b = 62},
    {.name = "llama", .family = &kLlama, .defaults = {.adjacent_pairs = true}},
    {.name = "mistral3", .family = &kLlama, .defaults = {.adjacent_pairs = true}},
    {.name = "gpt2", .family = &kGpt2, .epsilon_key = "attention.layer_norm_epsilon"},
};

absl::StatusOr<const Architecture*> FindArchitecture(const Settings& metadata) {
  metadata.Require("general.architecture");
  const std::string name = metadata.Text("general.architecture").value_or("");
  const Architecture* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  if (found == std::end(kArchitectures)) metadata.Refuse(Cat("the architecture ", Quoted(name)));
  if (metadata.Text("general.type") == "adapter") metadata.Refuse("a LoRA adapter in place of a whole model");
  if (metadata.Under(name).Integer("expert_count", 0, kMaxWidth).value_or(0) != 0) {
    metadata.Refuse("a mixture of experts");
  }
  RETURN_IF_ERROR(metadata.status());
  return found;
}

void ReadSizes(const Settings& model, ModelSpec& spec) {
  const auto required = [&](std::string_view key, int64_t most) {
    model.Require(key);
    return model.Integer(key, 1, most).value_or(1);
  };
  spec.hidden_size = required("embedding_length", kMaxWidth);
  spec.layers = required("block_count", kMaxLayers);
  spec.feed_forward_size = required("feed_forward_length", kMaxWidth);
  spec.context_length = required("context_length", kMaxContext);
  spec.query_heads = required("attention.head_count", kMaxHeads);
  spec.kv_heads = model.Integer("attention.head_count_kv", 1, kMaxHeads).value_or(0);
  spec.head_dim = model.Integer("attention.key_length", 1, kMaxHeadDim).value_or(0);

  const int64_t head_dim = spec.head_dim != 0 ? spec.head_dim : spec.hidden_size / spec.query_heads;
  for (const std::string_view key : {"attention.value_length", "rope.dimension_count"}) {
    const int64_t size = model.Integer(key, 1, kMaxHeadDim).value_or(head_dim);
    if (size != head_dim) model.Refuse(Cat(key, " of ", size, " with heads of size ", head_dim));
  }
}

void ReadWindows(const Settings& model, const Family& family, ModelSpec& spec) {
  constexpr std::string_view kPattern = "attention.sliding_window_pattern";
  spec.window = model.Integer("attention.sliding_window", 0, kMaxContext).value_or(spec.window);
  if (spec.window == 0) {
    spec.sliding.assign(spec.layers, false);
  } else if (model.IsList(kPattern)) {
    spec.sliding = model.Flags(kPattern);
  } else {
    spec.sliding = SlidingPattern(spec.layers, model.Integer(kPattern, 0, kMaxLayers).value_or(family.global_period));
  }
}

void ReadScores(const Settings& model, const Architecture& architecture, ModelSpec& spec) {
  if (spec.layers == architecture.layers_of_27b) {
    spec.query_scalar = static_cast<double>(spec.hidden_size) / spec.query_heads;
  }
  if (const auto scale = model.Number("attention.scale", kLeastScale, kMostScale)) {
    spec.query_scalar = 1 / (*scale * *scale);
  }
  spec.score_cap = model.Number("attn_logit_softcapping", 0, kMostScale).value_or(spec.score_cap);
  if (model.Flag("attention.causal") == false) model.Refuse("bidirectional attention");
  if (model.Number("attention.temperature_scale", 0, kMostScale).value_or(0) != 0) {
    model.Refuse("a query scale that grows with position");
  }
}

void ReadRope(const Settings& rope, const Family& family, ModelSpec& spec) {
  if (rope.Has("global.freq_base") && !rope.Has("freq_base")) rope.Refuse("Ollama's own RoPE keys");
  spec.rope.base = rope.Number("freq_base", 1, kMostScale).value_or(spec.rope.base);
  const std::string type = rope.Text("scaling.type").value_or("linear");
  if (type == "linear") {
    const std::string_view key = rope.Has("scaling.factor") ? "scaling.factor" : "scale_linear";
    const double factor = rope.Number(key, 0, kMostScale).value_or(0);
    if (factor >= kLeastScale) spec.rope.factor = factor;  // Converters write 0 for none.
  } else if (type != "none") {
    rope.Refuse(Cat("the RoPE type ", Quoted(type)));
  }
  if (rope.Number("scaling.attn_factor", 0, kMostScale).value_or(1) != 1) rope.Refuse("a RoPE attention factor");
  RopeSpec& local = spec.sliding_rope.emplace(family.dual_rope ? RopeSpec{} : spec.rope);
  local.base = rope.Number("freq_base_swa", 1, kMostScale).value_or(local.base);
}

}  // namespace

absl::StatusOr<const Family*> ReadGgufFamily(const Settings& metadata) {
  ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(metadata));
  return architecture->family;
}

absl::StatusOr<ModelConfig> ReadGgufConfig(const Settings& metadata, std::vector<float> rope_divisors) {
  ASSIGN_OR_RETURN(const Architecture* architecture, FindArchitecture(metadata));
  const Family& family = *architecture->family;
  const Settings model = metadata.Under(architecture->name);
  ModelSpec spec = architecture->defaults;
  spec.rope.divisors = std::move(rope_divisors);
  ReadSizes(model, spec);
  ReadWindows(model, family, spec);
  ReadRope(model.Under("rope"), family, spec);
  ReadScores(model, *architecture, spec);
  model.Require(architecture->epsilon_key);
  spec.epsilon = model.Number(architecture->epsilon_key, 0, 1).value_or(0);
  spec.logit_cap = model.Number("final_logit_softcapping", 0, kMostScale).value_or(spec.logit_cap);
  const std::optional<std::string> activation = model.Text("hidden_activation");
  spec.activation = activation ? ActivationNamed(*activation, model) : family.activation;
  return Expand(family, std::move(spec), metadata);
}

}  // namespace gemcut
