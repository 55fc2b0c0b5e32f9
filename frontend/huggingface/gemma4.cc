#include "frontend/huggingface/gemma4.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

// How transformers saves the global layers' sizes: {"05": {"head_dim": 512, "num_key_value_heads": 2}}.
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
  const bool by_layer = std::ranges::count(text.Keys(), "per_layer_config") > 0;  // Even an empty one decides.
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

}  // namespace

void ReadGemma4Unified(const Settings& text, ModelSpec& spec) {
  if (std::ssize(spec.sliding) != spec.layers) return;  // Expand reports it.
  spec.sliding.back() = false;                          // Even against layer_types.
  spec.query_scalar = 1;
  // "vision" concerns the tokens of images only.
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

void ReadGemma4(const Settings& text, ModelSpec& spec) {
  ReadGemma4Unified(text, spec);
  constexpr std::string_view kPerLayer = "hidden_size_per_layer_input";
  spec.per_layer_size = text.IsNull(kPerLayer) ? 0 : text.Integer(kPerLayer, 0, kMaxHeadDim).value_or(256);
  if (text.Flag("enable_moe_block") == true) spec.experts = ReadExperts(text);
}

DraftConfig ReadGemma4Assistant(const Settings& file, ModelSpec& spec) {
  spec.shared_kv_layers = 0;  // They all share, but not among themselves.
  spec.per_layer_size = 0;
  if (spec.experts.count != 0) file.Refuse("experts in an assistant");
  const int64_t usual_width = file.Text("model_type") == "gemma4_assistant" ? 1536 : 3840;
  DraftConfig draft = {.target_hidden_size = file.Integer("backbone_hidden_size", 1, kMaxWidth).value_or(usual_width)};
  if (file.Flag("use_ordered_embeddings") != true) return draft;
  draft.clusters = file.Integer("num_centroids", 1, kMaxClusters).value_or(2048);
  draft.chosen_clusters = file.Integer("centroid_intermediate_top_k", 1, kMaxClusters).value_or(32);
  if (draft.chosen_clusters > draft.clusters) {
    file.Reject(Cat("each token takes ", draft.chosen_clusters, " centroids of only ", draft.clusters));
  }
  return draft;
}

}  // namespace gemcut
