#include "frontend/huggingface/config.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/huggingface/classes.h"
#include "frontend/huggingface/gemma4.h"
#include "frontend/huggingface/rope.h"

namespace gemcut {
namespace {

void ReadSizes(const Settings& text, const ConfigKeys& keys, ModelSpec& spec) {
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
  if (text.IsNull(keys.head_dim)) spec.head_dim = 0;
}

// For these, null means none, while a missing key means the default.
double ReadCap(const Settings& text, std::string_view key, double cap) {
  return text.IsNull(key) ? 0 : text.Number(key, kLeastScale, kMostScale).value_or(cap);
}

std::vector<bool> ReadLayerTypes(const Settings& text, const ConfigClass& kind, int64_t layers) {
  std::vector<bool> sliding;
  if (text.Has("layer_types")) {
    for (const std::string& type : text.Texts("layer_types")) {
      if (type != "sliding_attention" && type != "full_attention") text.Refuse(Cat("the layer type ", Quoted(type)));
      sliding.push_back(type == "sliding_attention");
    }
    return sliding;
  }
  if (kind.windows == Windows::kOptIn) {
    const int64_t first = text.Integer("max_window_layers", 0, kMaxContext).value_or(28);
    for (int64_t i = 0; i < layers; ++i) sliding.push_back(i >= first);
    return sliding;
  }
  const int64_t usual = kind.family->global_period;
  const bool stated = kind.family == &kGemma3;
  return SlidingPattern(layers, stated ? text.Integer("sliding_window_pattern", 1, kMaxLayers).value_or(usual) : usual);
}

void ReadWindows(const Settings& text, const ConfigClass& kind, ModelSpec& spec) {
  spec.sliding.assign(spec.layers, true);
  const bool off = kind.windows == Windows::kOptIn && text.Flag("use_sliding_window") != true;
  if (kind.windows == Windows::kNone || off) {
    spec.window = 0;
    return;
  }
  spec.window =
      text.IsNull("sliding_window") ? 0 : text.Integer("sliding_window", 1, kMaxContext).value_or(spec.window);
  if (kind.windows != Windows::kEveryLayer) spec.sliding = ReadLayerTypes(text, kind, spec.layers);
}

// As in transformers, a class ignores a key that it has no default for.
void ReadScores(const Settings& text, ModelSpec& spec) {
  if (spec.score_cap != 0) spec.score_cap = ReadCap(text, "attn_logit_softcapping", spec.score_cap);
  if (spec.query_scalar != 0) {
    spec.query_scalar = text.Number("query_pre_attn_scalar", kLeastScale, kMostScale).value_or(spec.query_scalar);
  }
}

const Family* ReadFamily(const Settings& text, const ConfigClass& kind) {
  const bool is_gemma4 = kind.family == &kGemma4;  // Which has its own meaning for two of these keys.
  const bool both_ways = !is_gemma4 && text.Flag("use_bidirectional_attention") == true;
  const Family* family = both_ways && kind.family == &kGemma3 ? &kEmbeddingGemma : kind.family;
  if (!family->encoder && (both_ways || text.Flag("is_causal") == false)) text.Refuse("bidirectional attention");
  if (!is_gemma4 && text.Has("per_layer_config")) text.Refuse("per_layer_config");
  if (text.Flag("add_cross_attention") == true) text.Refuse("cross-attention");
  for (const std::string& name : family->encoder ? text.Texts("architectures") : std::vector<std::string>()) {
    if (name.ends_with("ForSequenceClassification")) text.Refuse("the head of a reranker or classifier");
  }
  return family;
}

Activation ReadActivation(const Settings& text, const ConfigClass& kind) {
  const std::optional<std::string> name = text.Text(kind.keys.activation);
  // Gemma 1 was released with "gelu", though it was trained with the tanh form.
  if (!name || (kind.family == &kGemma && name == "gelu")) return kind.family->activation;
  return ActivationNamed(*name, text);
}

ModelSpec ReadSpec(const Settings& file, const Settings& text, const ConfigClass& kind) {
  ModelSpec spec = kind.defaults;
  ReadSizes(text, kind.keys, spec);
  ReadWindows(text, kind, spec);
  ReadScores(text, spec);
  if (kind.family->rotary) ReadHfRope(text, *kind.family, spec);
  spec.activation = ReadActivation(text, kind);
  spec.epsilon = text.Number(kind.keys.epsilon, 0, 1).value_or(spec.epsilon);
  spec.logit_cap = ReadCap(text, "final_logit_softcapping", spec.logit_cap);
  if (file.Has("text_config")) spec.tied_head = true;  // The default of every wrapper.
  spec.tied_head = file.Flag("tie_word_embeddings").value_or(text.Flag("tie_word_embeddings").value_or(spec.tied_head));
  if (kind.read_own_keys != nullptr) kind.read_own_keys(text, spec);
  return spec;
}

std::vector<int64_t> ReadEosIds(const Settings& file, const Settings& text, const ConfigClass& kind) {
  std::vector<int64_t> ids = file.Integers("eos_token_id");
  std::ranges::copy(text.Integers("eos_token_id"), std::back_inserter(ids));
  if (ids.empty() && kind.eos_id >= 0 && !text.IsNull("eos_token_id")) ids.push_back(kind.eos_id);
  return ids;
}

}  // namespace

absl::StatusOr<HfConfig> ReadHfConfig(const Settings& file) {
  file.Require("model_type");
  std::string type = file.Text("model_type").value_or("");
  const bool is_assistant = type.ends_with("_assistant");
  Settings text = file;
  if (const std::string_view wrapped = WrappedType(type); !wrapped.empty()) {
    type = wrapped;
    // Some tools save the text model's keys flat, under the wrapper's type.
    if (file.Has("text_config") || !file.Has("hidden_size")) {
      file.Require("text_config");
      text = file.Under("text_config");
      type = text.Text("model_type").value_or(type);
    }
  }
  const ConfigClass* kind = FindConfigClass(type);
  if (kind == nullptr || (is_assistant && kind->family != &kGemma4)) file.Refuse(Cat("the model type ", Quoted(type)));
  RETURN_IF_ERROR(file.status());

  HfConfig config = {.family = ReadFamily(text, *kind),
                     .eos_ids = ReadEosIds(file, text, *kind),
                     .text = text,
                     .usual_vocab_size = kind->vocab_size};
  ModelSpec spec = ReadSpec(file, text, *kind);
  if (is_assistant) {
    config.family = &kGemma4Assistant;
    spec.draft = ReadGemma4Assistant(file, spec);
  }
  ASSIGN_OR_RETURN(config.model, Expand(*config.family, std::move(spec), file));
  config.model.gain_offset = config.family->gain_offset;
  return config;
}

}  // namespace gemcut
