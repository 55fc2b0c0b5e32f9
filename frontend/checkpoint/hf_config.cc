#include "frontend/checkpoint/hf_config.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/model_spec.h"

namespace gemcut {
namespace {

// The keys that classes spell differently. An empty one is not read.
struct Keys {
  std::string_view hidden_size = "hidden_size", layers = "num_hidden_layers", feed_forward_size = "intermediate_size",
                   query_heads = "num_attention_heads", kv_heads = "num_key_value_heads", head_dim = "head_dim",
                   context_length = "max_position_embeddings", epsilon = "rms_norm_eps", activation = "hidden_act";
};

// A configuration class of transformers. Files leave out whatever equals a default, so these are part of the format.
struct ConfigClass {
  std::string_view model_type;
  const Family* family;
  int64_t eos_id;
  ModelSpec defaults;
  Keys keys;
};

// clang-format off
const ModelSpec kMistralDefaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 14336, .query_heads = 32,
                                    .kv_heads = 8, .context_length = 131072, .window = 4096};
const ConfigClass kClasses[] = {
    {.model_type = "gemma", .family = &kGemma, .eos_id = 1,
     .defaults = {.hidden_size = 3072, .layers = 28, .feed_forward_size = 24576, .query_heads = 16, .kv_heads = 16,
                  .head_dim = 256, .context_length = 8192, .tied_head = true}},
    {.model_type = "gemma2", .family = &kGemma2, .eos_id = 1,
     .defaults = {.hidden_size = 2304, .layers = 26, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                  .head_dim = 256, .context_length = 8192, .window = 4096, .query_scalar = 256, .score_cap = 50,
                  .logit_cap = 30, .tied_head = true},
     .keys = {.activation = "hidden_activation"}},
    {.model_type = "gemma3_text", .family = &kGemma3, .eos_id = 1,
     .defaults = {.hidden_size = 2304, .layers = 26, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                  .head_dim = 256, .context_length = 131072, .window = 4096, .query_scalar = 256, .tied_head = true,
                  .rope = {.base = 1e6}},
     .keys = {.activation = "hidden_activation"}},
    {.model_type = "llama", .family = &kLlama, .eos_id = 2,
     .defaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 11008, .query_heads = 32,
                  .context_length = 2048}},
    {.model_type = "mistral", .family = &kLlama, .eos_id = 2, .defaults = kMistralDefaults},
    {.model_type = "ministral", .family = &kLlama, .eos_id = 2, .defaults = kMistralDefaults},
    {.model_type = "gpt2", .family = &kGpt2, .eos_id = 50256,
     .defaults = {.hidden_size = 768, .layers = 12, .query_heads = 12, .context_length = 1024, .epsilon = 1e-5,
                  .tied_head = true},
     .keys = {.hidden_size = "n_embd", .layers = "n_layer", .feed_forward_size = "n_inner", .query_heads = "n_head",
              .kv_heads = "", .head_dim = "", .context_length = "n_positions", .epsilon = "layer_norm_epsilon",
              .activation = "activation_function"}},
};
// clang-format on

// Classes that keep a text model under text_config, each with that model's default type.
struct Wrapper {
  std::string_view model_type, text_type;
};
constexpr Wrapper kWrappers[] = {{"gemma3", "gemma3_text"}, {"mistral3", "mistral"}};

void ReadSizes(const Settings& text, const Keys& keys, ModelSpec& spec) {
  const auto read = [&](std::string_view key, int64_t most, int64_t& size) {
    if (!key.empty()) size = text.Integer(key, 1, most).value_or(size);
  };
  read(keys.hidden_size, kMaxWidth, spec.hidden_size);
  read(keys.layers, kMaxLayers, spec.layers);
  read(keys.feed_forward_size, kMaxWidth, spec.feed_forward_size);
  read(keys.query_heads, kMaxHeads, spec.query_heads);
  read(keys.kv_heads, kMaxHeads, spec.kv_heads);
  read(keys.head_dim, kMaxHeadDim, spec.head_dim);
  read(keys.context_length, kMaxContext, spec.context_length);
  if (text.IsNull(keys.kv_heads)) spec.kv_heads = 0;
}

// For these, null means none, while a missing key means the default.
double ReadCap(const Settings& text, std::string_view key, double cap) {
  return text.IsNull(key) ? 0 : text.Number(key, kLeastScale, kMostScale).value_or(cap);
}

void ReadWindows(const Settings& text, const Family& family, ModelSpec& spec) {
  spec.window =
      text.IsNull("sliding_window") ? 0 : text.Integer("sliding_window", 1, kMaxContext).value_or(spec.window);
  if (text.Has("layer_types")) {
    spec.sliding.clear();
    for (const std::string& type : text.Texts("layer_types")) {
      if (type != "sliding_attention" && type != "full_attention") text.Refuse(Cat("the layer type ", Quoted(type)));
      spec.sliding.push_back(type == "sliding_attention");
    }
  } else if (family.dual_rope) {
    const int64_t period = text.Integer("sliding_window_pattern", 1, kMaxLayers).value_or(family.global_period);
    spec.sliding = SlidingPattern(spec.layers, period);
  }
}

// As in transformers, a class ignores a key that it has no default for.
void ReadAttention(const Settings& text, const Family& family, ModelSpec& spec) {
  spec.sliding = SlidingPattern(spec.layers, family.global_period);
  if (spec.window != 0) ReadWindows(text, family, spec);
  if (spec.score_cap != 0) spec.score_cap = ReadCap(text, "attn_logit_softcapping", spec.score_cap);
  if (spec.query_scalar != 0) {
    spec.query_scalar = text.Number("query_pre_attn_scalar", kLeastScale, kMostScale).value_or(spec.query_scalar);
  }
  if (&family == &kGpt2) {
    if (text.Flag("scale_attn_weights") == false) spec.query_scalar = 1;
    spec.scale_by_depth = text.Flag("scale_attn_by_inverse_layer_idx").value_or(false);
  }
  if (text.Flag("use_bidirectional_attention") == true || text.Flag("is_causal") == false) {
    text.Refuse("bidirectional attention");
  }
  if (text.Flag("add_cross_attention") == true) text.Refuse("cross-attention");
  if (text.Has("per_layer_config")) text.Refuse("per_layer_config");
}

Activation ReadActivation(const Settings& text, const ConfigClass& kind) {
  const std::optional<std::string> name = text.Text(kind.keys.activation);
  // Gemma 1 was released with "gelu", though it was trained with the tanh form.
  if (!name || (kind.family == &kGemma && name == "gelu")) return kind.family->activation;
  return ActivationNamed(*name, text);
}

void RefusePartialRope(const Settings& settings) {
  if (settings.Number("partial_rotary_factor", 0, 1).value_or(1) != 1) settings.Refuse("a partial_rotary_factor");
}

RopeSpec::Band ReadBand(const Settings& parameters, int64_t context_length) {
  parameters.Require("low_freq_factor");
  parameters.Require("high_freq_factor");
  const RopeSpec::Band band = {
      .low = parameters.Number("low_freq_factor", kLeastScale, kMostScale).value_or(0),
      .high = parameters.Number("high_freq_factor", kLeastScale, kMostScale).value_or(0),
      .original_context =
          parameters.Number("original_max_position_embeddings", 1, kMaxContext).value_or(context_length),
  };
  if (band.high <= band.low) parameters.Reject("high_freq_factor is not above low_freq_factor");
  return band;
}

// Lays one object of RoPE parameters over `rope`.
void ReadRopeParameters(const Settings& parameters, int64_t context_length, RopeSpec& rope) {
  RefusePartialRope(parameters);
  if (parameters.Has("full_attention") || parameters.Has("sliding_attention")) {
    parameters.Refuse("RoPE parameters for each type of layer in a model that has one set");
  }
  rope.base = parameters.Number("rope_theta", 1, kMostScale).value_or(rope.base);
  const std::string_view type_key = parameters.Has("type") && !parameters.Has("rope_type") ? "type" : "rope_type";
  if (parameters.Has("factor")) parameters.Require(type_key);  // Or the factor would be dropped unnoticed.
  const std::string type = parameters.Text(type_key).value_or("default");
  if (type == "default") return;
  if (type != "linear" && type != "llama3") return parameters.Refuse(Cat("the RoPE type ", Quoted(type)));
  parameters.Require("factor");
  rope.factor = parameters.Number("factor", kLeastScale, kMostScale).value_or(1);
  if (type == "llama3") rope.band = ReadBand(parameters, context_length);
}

// The old form is rope_theta with rope_scaling, and the new one is rope_parameters.
void ReadRope(const Settings& text, const Family& family, ModelSpec& spec) {
  RefusePartialRope(text);
  spec.rope.base = text.Number("rope_theta", 1, kMostScale).value_or(spec.rope.base);
  const Settings scaling = text.Under("rope_scaling");
  const Settings parameters = text.Under("rope_parameters");
  if (!family.dual_rope) {
    return ReadRopeParameters(text.Has("rope_scaling") ? scaling : parameters, spec.context_length, spec.rope);
  }
  if (parameters.Has("rope_type") || parameters.Has("rope_theta")) {
    text.Reject("rope_parameters must be keyed by full_attention and sliding_attention");
  }
  ReadRopeParameters(parameters.Under("full_attention"), spec.context_length, spec.rope);
  ReadRopeParameters(scaling, spec.context_length, spec.rope);
  RopeSpec& local = spec.sliding_rope.emplace();
  local.base = text.Number("rope_local_base_freq", 1, kMostScale).value_or(local.base);
  ReadRopeParameters(parameters.Under("sliding_attention"), spec.context_length, local);
}

ModelSpec ReadSpec(const Settings& file, const Settings& text, const ConfigClass& kind) {
  ModelSpec spec = kind.defaults;
  ReadSizes(text, kind.keys, spec);
  ReadAttention(text, *kind.family, spec);
  if (kind.family->rotary) ReadRope(text, *kind.family, spec);
  spec.activation = ReadActivation(text, kind);
  spec.epsilon = text.Number(kind.keys.epsilon, 0, 1).value_or(spec.epsilon);
  spec.logit_cap = ReadCap(text, "final_logit_softcapping", spec.logit_cap);
  spec.tied_head = file.Flag("tie_word_embeddings").value_or(text.Flag("tie_word_embeddings").value_or(spec.tied_head));
  return spec;
}

absl::Status CheckNotQuantized(const Settings& settings) {
  if (!settings.Has("quantization_config") && !settings.Has("quantization")) return absl::OkStatus();
  const std::optional<std::string> method = settings.Under("quantization_config").Text("quant_method");
  return Unsupported(settings.path(), Cat("quantized safetensors", method ? Cat(" (", Quoted(*method), ")") : ""),
                     "use a GGUF file, or the float checkpoint with --quantize");
}

std::vector<int64_t> ReadEosIds(const Settings& file, const Settings& text, const ConfigClass& kind) {
  std::vector<int64_t> ids = file.Integers("eos_token_id");
  std::ranges::copy(text.Integers("eos_token_id"), std::back_inserter(ids));
  if (ids.empty() && !text.IsNull("eos_token_id")) ids.push_back(kind.eos_id);
  return ids;
}

}  // namespace

absl::StatusOr<HfConfig> ReadHfConfig(const Settings& file) {
  file.Require("model_type");
  std::string type = file.Text("model_type").value_or("");
  Settings text = file;
  if (const Wrapper* wrapper = std::ranges::find(kWrappers, type, &Wrapper::model_type);
      wrapper != std::end(kWrappers)) {
    file.Require("text_config");
    text = file.Under("text_config");
    type = text.Text("model_type").value_or(std::string(wrapper->text_type));
  }
  const ConfigClass* kind = std::ranges::find(kClasses, type, &ConfigClass::model_type);
  if (kind == std::end(kClasses)) file.Refuse(Cat("the model type ", Quoted(type)));
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR(CheckNotQuantized(file));
  RETURN_IF_ERROR(CheckNotQuantized(text));

  HfConfig config = {.family = kind->family, .eos_ids = ReadEosIds(file, text, *kind)};
  ASSIGN_OR_RETURN(config.model, Expand(*kind->family, ReadSpec(file, text, *kind), file));
  config.model.gain_offset = kind->family->gain_offset;
  return config;
}

}  // namespace gemcut
