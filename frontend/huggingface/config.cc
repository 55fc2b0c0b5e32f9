#include "frontend/huggingface/config.h"

#include <algorithm>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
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

// For a soft cap, null means none, while a missing key means the default.
double ReadCap(const Settings& text, std::string_view key, double cap) {
  return text.IsNull(key) ? 0 : text.Number(key, kLeastScale, kMostScale).value_or(cap);
}

std::vector<bool> ReadLayerTypes(const Settings& text, const Family& family, const ConfigClass& kind, int64_t layers) {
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
  const std::string_view key = kind.keys.global_period;
  return SlidingPattern(
      layers, key.empty() ? family.global_period : text.Integer(key, 1, kMaxLayers).value_or(family.global_period));
}

void ReadWindows(const Settings& text, const Family& family, const ConfigClass& kind, ModelSpec& spec) {
  spec.sliding.assign(spec.layers, true);
  const bool off = kind.windows == Windows::kOptIn && text.Flag("use_sliding_window") != true;
  if (kind.windows == Windows::kNone || off) {
    spec.window = 0;
    return;
  }
  spec.window =
      text.IsNull("sliding_window") ? 0 : text.Integer("sliding_window", 1, kMaxContext).value_or(spec.window);
  if (kind.windows != Windows::kEveryLayer) spec.sliding = ReadLayerTypes(text, family, kind, spec.layers);
}

// As in transformers, a class ignores a key that it has no default for.
void ReadScores(const Settings& text, ModelSpec& spec) {
  if (spec.score_cap != 0) spec.score_cap = ReadCap(text, "attn_logit_softcapping", spec.score_cap);
  if (spec.query_scalar != 0) {
    spec.query_scalar = text.Number("query_pre_attn_scalar", kLeastScale, kMostScale).value_or(spec.query_scalar);
  }
}

bool IsClassifier(const Settings& text) {
  const auto is_classifier = [](const std::string& name) { return name.ends_with("ForSequenceClassification"); };
  return std::ranges::any_of(text.Texts("architectures"), is_classifier);
}

void RefuseUnsupported(const Settings& text, const Family& family, const ConfigClass& kind) {
  const bool is_bidirectional = !kind.keys.bidirectional.empty() && text.Flag(kind.keys.bidirectional) == true;
  if (!family.encoder && (is_bidirectional || text.Flag("is_causal") == false)) text.Refuse("bidirectional attention");
  if (!family.hf.reads_per_layer_config && text.Has("per_layer_config")) text.Refuse("per_layer_config");
  if (text.Flag("add_cross_attention") == true) text.Refuse("cross-attention");
  if (!family.encoder || !IsClassifier(text)) return;
  if (!family.may_rerank) text.Refuse("the head of a reranker or classifier");
  const int64_t labels = text.Has("id2label") ? std::ssize(text.Under("id2label").Keys()) : 2;
  if (text.Integer("num_labels", 1, kMaxWidth).value_or(labels) != 1)
    text.Refuse("a classifier of several labels, where a reranker has one");
}

ModelSpec ReadSpec(const Settings& file, const Settings& text, const Family& family, const ConfigClass& kind) {
  ModelSpec spec = kind.defaults;
  ReadSizes(text, kind.keys, spec);
  ReadWindows(text, family, kind, spec);
  ReadScores(text, spec);
  if (family.rotary) ReadHfRope(text, family, spec);
  const std::optional<std::string> activation = text.Text(kind.keys.activation);
  spec.activation = activation ? ActivationNamed(*activation, text) : family.activation;
  spec.epsilon = text.Number(kind.keys.epsilon, 0, 1).value_or(spec.epsilon);
  spec.logit_cap = ReadCap(text, "final_logit_softcapping", spec.logit_cap);
  if (file.Has("text_config")) spec.tied_head = true;  // The default of every wrapper.
  spec.tied_head = file.Flag("tie_word_embeddings").value_or(text.Flag("tie_word_embeddings").value_or(spec.tied_head));
  if (kind.read_own_keys != nullptr) kind.read_own_keys(text, spec);
  if (family.hf.read_wrapper_keys != nullptr) family.hf.read_wrapper_keys(file, spec);
  return spec;
}

std::vector<int64_t> ReadEosIds(const Settings& file, const Settings& text, const ConfigClass& kind) {
  std::vector<int64_t> ids = file.Integers("eos_token_id");
  std::ranges::copy(text.Integers("eos_token_id"), std::back_inserter(ids));
  if (ids.empty() && kind.eos_id >= 0 && !text.IsNull("eos_token_id")) ids.push_back(kind.eos_id);
  return ids;
}

struct FoundClass {
  const Family* family = nullptr;
  const ConfigClass* kind = nullptr;
};

// An assistant's text model has the same type as its target's, so only the wrapper around it selects an assistant.
FoundClass FindClass(std::string_view type, const Settings& text, const Family* wrapper_owner, Families families) {
  const bool wraps_assistant = wrapper_owner != nullptr && !wrapper_owner->drafts_for.empty();
  FoundClass unconditional;
  for (const Family& family : families) {
    if (wraps_assistant ? &family != wrapper_owner : !family.drafts_for.empty()) continue;
    for (const ConfigClass& kind : family.hf.classes) {
      if (kind.model_type != type) continue;
      if (kind.condition == nullptr) {
        unconditional = {&family, &kind};
      } else if (kind.condition(text)) {
        return {&family, &kind};
      }
    }
  }
  return unconditional;
}

// Returns two nulls if `type` is not a wrapper's.
std::pair<const Family*, const WrapperClass*> FindWrapper(std::string_view type, Families families) {
  for (const Family& family : families) {
    const auto found = std::ranges::find(family.hf.wrappers, type, &WrapperClass::model_type);
    if (found != family.hf.wrappers.end()) return {&family, &*found};
  }
  return {};
}

}  // namespace

absl::StatusOr<HfConfig> ReadHfConfig(const Settings& file, Families families) {
  file.Require("model_type");
  std::string type = file.Text("model_type").value_or("");
  Settings text = file;
  const auto [wrapper_owner, wrapper] = FindWrapper(type, families);
  if (wrapper != nullptr) {
    type = wrapper->default_text_type;
    // Some tools save the text model's keys flat, under the wrapper's type.
    if (file.Has("text_config") || !file.Has("hidden_size")) {
      file.Require("text_config");
      text = file.Under("text_config");
      type = text.Text("model_type").value_or(type);
    }
  }
  const auto [family, kind] = FindClass(type, text, wrapper_owner, families);
  if (kind == nullptr) file.Refuse(Cat("the model type ", Quoted(type)));
  RETURN_IF_ERROR(file.status());

  RefuseUnsupported(text, *family, *kind);
  HfConfig config = {
      .family = family, .eos_ids = ReadEosIds(file, text, *kind), .text = text, .usual_vocab_size = kind->vocab_size};
  ModelSpec spec = ReadSpec(file, text, *family, *kind);
  ASSIGN_OR_RETURN(config.model, Expand(*config.family, std::move(spec), file));
  config.model.gain_offset = config.family->gain_offset;
  if (family->may_rerank && IsClassifier(text))
    config.model.embedding =
        EmbeddingConfig{.pooling = Pooling::kFirst, .normalize = false, .score = schema::Score::Sigmoid};
  return config;
}

}  // namespace gemcut
