#include "models/gemma4/config.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/gguf/config.h"

namespace gemcut::models::gemma4 {
namespace {

// transformers saves the global layers' sizes as {"05": {"head_dim": 512, "num_key_value_heads": 2}}.
void ReadPerLayerConfig(const Settings& by_layer, ModelSpec& spec) {
  for (const std::string& name : by_layer.Keys()) {
    int64_t index = 0;
    if (!absl::SimpleAtoi(name, &index) || index < 0 || index >= spec.layers) {
      return by_layer.Reject(Cat("per_layer_config has ", Quoted(name), ", which is not one of the layers"));
    }
    const Settings layer = by_layer.Under(name);
    for (const std::string& key : layer.Keys()) {
      if (key != "head_dim" && key != "num_key_value_heads") layer.Refuse(Cat(Quoted(key), " in per_layer_config"));
    }
    spec.overrides[index].head_dim = layer.Integer("head_dim", 1, kMaxHeadDim).value_or(0);
    spec.overrides[index].kv_heads = layer.Integer("num_key_value_heads", 1, kMaxHeads).value_or(0);
  }
}

void ReadGlobalLayers(const Settings& text, ModelSpec& spec) {
  const bool keys_as_values = text.Flag("attention_k_eq_v").value_or(false);
  const bool by_layer = std::ranges::count(text.Keys(), "per_layer_config") > 0;  // An empty one counts too.
  LayerOverride global = {.keys_as_values = keys_as_values};
  if (!by_layer) global.head_dim = text.Integer("global_head_dim", 1, kMaxHeadDim).value_or(512);
  if (!by_layer && keys_as_values)
    global.kv_heads = text.Integer("num_global_key_value_heads", 1, kMaxHeads).value_or(0);
  for (int64_t i = 0; i < spec.layers; ++i) spec.overrides.push_back(spec.sliding[i] ? LayerOverride{} : global);
  ReadPerLayerConfig(text.Under("per_layer_config"), spec);
}

ExpertConfig ReadExperts(const Settings& text) {
  const bool old_name = text.Has("expert_intermediate_size") && !text.Has("moe_intermediate_size");
  return {.count = text.RequiredInteger("num_experts", 1, kMaxExperts),
          .chosen = text.RequiredInteger("top_k_experts", 1, kMaxExperts),
          .width = text.RequiredInteger(old_name ? "expert_intermediate_size" : "moe_intermediate_size", 1, kMaxWidth)};
}

void ReadUnifiedKeys(const Settings& text, ModelSpec& spec) {
  if (std::ssize(spec.sliding) != spec.layers) return;  // Expand reports the mismatch.
  spec.sliding.back() = false;                          // The last layer is global, whatever layer_types says.
  spec.query_scalar = 1;
  // The other value, "vision", affects only the tokens of images.
  if (text.Text("use_bidirectional_attention") == "all") text.Refuse("bidirectional attention");
  if (text.Has("rope_scaling")) text.Refuse("rope_scaling in Gemma 4");
  ReadGlobalLayers(text, spec);
  spec.shared_kv_layers = text.Integer("num_kv_shared_layers", 0, spec.layers).value_or(0);
  if (text.Flag("use_double_wide_mlp") == true) {
    for (int64_t i = spec.layers - spec.shared_kv_layers; i < spec.layers; ++i) {
      spec.overrides[i].feed_forward_size = 2 * spec.feed_forward_size;
    }
  }
}

void ReadTextKeys(const Settings& text, ModelSpec& spec) {
  ReadUnifiedKeys(text, spec);
  constexpr std::string_view kPerLayer = "hidden_size_per_layer_input";
  spec.per_layer_size = text.IsNull(kPerLayer) ? 0 : text.Integer(kPerLayer, 0, kMaxHeadDim).value_or(256);
  if (text.Flag("enable_moe_block") == true) spec.experts = ReadExperts(text);
}

}  // namespace

std::vector<ConfigClass> ConfigClasses() {
  // clang-format off
  const ConfigClass text = {
      .model_type = "gemma4_text", .vocab_size = 262144, .eos_id = 1, .windows = Windows::kByType,
      .defaults = {.hidden_size = 2304, .layers = 30, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                   .head_dim = 256, .context_length = 131072, .window = 512, .tied_head = true,
                   .rope = {.base = 1e6, .proportion = 0.25}},
      .keys = {.activation = "hidden_activation", .bidirectional = ""}, .read_own_keys = ReadTextKeys};
  // clang-format on
  ConfigClass unified = text;
  unified.model_type = "gemma4_unified_text";
  unified.defaults.context_length = 262144;
  unified.defaults.window = 1024;
  unified.read_own_keys = ReadUnifiedKeys;
  return {text, unified};
}

ShapeTable PerLayerShapes(const ModelConfig& c) {
  if (c.per_layer_size == 0) return {};
  const int64_t hidden = c.hidden_size, all_layers = c.per_layer_size * std::ssize(c.layers);
  return {{"per_layer_token_embd", {c.vocab_size, all_layers}},
          {"per_layer_model_proj", {all_layers, hidden}},
          {"per_layer_proj_norm", {c.per_layer_size}},
          {"inp_gate", {c.per_layer_size, hidden}},
          {"proj", {hidden, c.per_layer_size}},
          {"post_norm", {hidden}}};
}

void ReadGgufKeys(const Settings& model, ModelSpec& spec) {
  spec.shared_kv_layers = model.Integer("attention.shared_kv_layers", 0, spec.layers).value_or(0);
  spec.per_layer_size = model.Integer("embedding_length_per_layer_input", 0, kMaxHeadDim).value_or(0);
  ReadGgufSlidingHeads(model, spec);
}

void ReadGgufSlidingHeads(const Settings& model, ModelSpec& spec) {
  model.Require("attention.key_length_swa");
  const int64_t sliding_head_dim = ReadGgufHeadSize(model, "_swa", spec.head_dim);
  for (size_t i = 0; i < std::min(spec.sliding.size(), spec.overrides.size()); ++i) {
    if (spec.sliding[i]) spec.overrides[i].head_dim = sliding_head_dim;
  }
}

}  // namespace gemcut::models::gemma4
