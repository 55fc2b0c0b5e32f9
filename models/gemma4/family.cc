#include "models/gemma4/config.h"
#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::gemma4 {
namespace {

constexpr ModuleName kExpertModules[] = {{"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
                                         {"post_feedforward_layernorm_1", "post_ffw_norm_1"},
                                         {"post_feedforward_layernorm_2", "post_ffw_norm_2"},
                                         {"router.proj", "ffn_gate_inp"},
                                         {"experts.gate_proj", "ffn_gate_exps"},
                                         {"experts.up_proj", "ffn_up_exps"},
                                         {"experts.gate_up_proj", "ffn_gate_up_exps"},
                                         {"experts.down_proj", "ffn_down_exps"}};

ShapeTable OwnShapes(const ModelConfig& c) {
  ShapeTable shapes = PerLayerShapes(c);
  shapes["layer_output_scale.weight"] = {1};
  if (c.experts.count == 0) return shapes;
  shapes["ffn_down_exps.scale"] = {c.experts.count};
  for (const char* gain : {"ffn_gate_inp.scale", "pre_ffw_norm_2", "post_ffw_norm_1", "post_ffw_norm_2"}) {
    shapes[gain] = {c.hidden_size};
  }
  return shapes;
}

// GGUF has no key for attention_k_eq_v, so only a missing value projection shows it.
absl::Status FindKeysAsValues(Checkpoint& checkpoint) {
  if (!checkpoint.gguf) return absl::OkStatus();
  for (size_t i = 0; i < checkpoint.config.layers.size(); ++i) {
    LayerConfig& layer = checkpoint.config.layers[i];
    layer.keys_as_values = layer.window == 0 && !layer.kv_source &&
                           !checkpoint.tensors.contains(Cat("layers.", i, ".self_attn.v_proj.weight"));
  }
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = gemma3::Describe();
  family.name = "gemma4";
  family.title = "Gemma 4";
  family.gain_offset = 0;
  family.outer_modules = Join({kDecoderModules, kPerLayerTables});
  family.layer_modules = Join({family.layer_modules, kPerLayerModules, kExpertModules});
  // In an NVFP4 file, ffn_down_exps.scale is the product of per_expert_scale and the weights' own scale.
  family.layer_parameters = {{"layer_scalar", "layer_output_scale.weight"},
                             {"router.scale", "ffn_gate_inp.scale"},
                             {"router.per_expert_scale", "ffn_down_exps.scale"}};
  family.adjust_tensors = FindKeysAsValues;
  // Only generation_config.json lists all three stop tokens. The last hands the turn to a tool.
  family.hf = {.classes = ConfigClasses(),
               .wrappers = {{"gemma4", "gemma4_text"}, {"gemma4_unified", "gemma4_unified_text"}},
               .reads_per_layer_config = true,
               .stop_ids = {1, 106, 50},
               .respellings = {{".experts.switch_glu.", ".experts."}},  // MLX's.
               .own_shapes = OwnShapes};
  family.gguf = {.architectures = {{"gemma4"}},
                 .defaults = {.query_scalar = 1},
                 .expert_width_key = "expert_feed_forward_length",
                 .read_own_keys = ReadGgufKeys,
                 .stop_tokens = {"<eos>", "<turn|>", "<|tool_response>"},
                 .add_space_prefix = false};
  return family;
}

}  // namespace gemcut::models::gemma4
