#include "frontend/huggingface/mistral_params.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/json_file.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/model_spec.h"

namespace gemcut {
namespace {

using nlohmann::json;

constexpr int64_t kUnstatedContext = 128'000;  // As in mistral-inference and vLLM.

// Mistral adds keys that change the maths, and the file has no type of model to tell by. So a key is refused unless it
// is known or switched off. `prefix` locates the object, for the error.
void RefuseOtherKeys(const json& object, std::initializer_list<std::string_view> known, std::string_view prefix,
                     const Settings& params) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    if (value.is_null() || value == false || std::ranges::count(known, key) > 0) continue;
    params.Refuse(Cat("the setting ", Quoted(Cat(prefix, key))));
  }
}

json ReadParamsSizes(const Settings& params) {
  const int64_t width = params.RequiredInteger("dim", 1, kMaxWidth);
  const int64_t heads = params.RequiredInteger("n_heads", 1, kMaxHeads);
  const std::string_view context = params.Has("max_position_embeddings") ? "max_position_embeddings" : "max_seq_len";
  return {{"model_type", "mistral"},
          {"hidden_size", width},
          {"num_hidden_layers", params.RequiredInteger("n_layers", 1, kMaxLayers)},
          {"intermediate_size", params.RequiredInteger("hidden_dim", 1, kMaxWidth)},
          {"num_attention_heads", heads},
          {"num_key_value_heads", params.Integer("n_kv_heads", 1, kMaxHeads).value_or(heads)},
          {"head_dim", params.Integer("head_dim", 1, kMaxHeadDim).value_or(width / heads)},
          {"vocab_size", params.RequiredInteger("vocab_size", 1, kMaxVocabulary)},
          {"rms_norm_eps", params.RequiredNumber("norm_eps", 0, 1)},
          {"max_position_embeddings", params.Integer(context, 1, kMaxContext).value_or(kUnstatedContext)},
          {"tie_word_embeddings", params.Flag("tied_embeddings").value_or(false)},
          {"dtype", "bfloat16"}};
}

// A list repeats over the layers, with null for a global one.
void ReadParamsWindows(const json& root, const Settings& params, json& config) {
  const char* key = params.Has("_sliding_window") ? "_sliding_window" : "sliding_window";
  config["sliding_window"] = nullptr;
  if (!params.IsList(key)) {
    if (const auto window = params.Integer(key, 1, kMaxContext)) config["sliding_window"] = *window;
    return;
  }
  const json& pattern = root.at(key);
  const size_t layers = config["num_hidden_layers"];
  if (pattern.empty() || layers % pattern.size() != 0)
    return params.Reject(Cat(key, " has ", pattern.size(), " entries, which do not divide ", layers, " layers"));
  for (size_t layer = 0; layer < layers; ++layer) {
    const json& window = pattern[layer % pattern.size()];
    config["layer_types"].push_back(window.is_null() ? "full_attention" : "sliding_attention");
    if (window.is_null()) continue;
    if (!config["sliding_window"].is_null() && config["sliding_window"] != window)
      return params.Refuse("windows of several sizes");
    config["sliding_window"] = window;
  }
}

void ReadParamsRope(const Settings& params, json& config) {
  // Of the models that state no base, only Mistral 7B v0.1 has a window.
  const double usual_base = config["sliding_window"].is_null() ? 1e6 : 1e4;
  json& rope = config["rope_parameters"];
  rope["rope_theta"] = params.Number("rope_theta", 1, kMostScale).value_or(usual_base);
  constexpr const char* kOriginal = "original_max_position_embeddings";
  if (params.Has("yarn")) {
    const Settings yarn = params.Under("yarn");
    rope["rope_type"] = "yarn";
    rope["factor"] = yarn.RequiredNumber("factor", kLeastScale, kMostScale);
    rope[kOriginal] = yarn.RequiredInteger(kOriginal, 1, kMaxContext);
    rope["beta_fast"] = yarn.Number("beta", kLeastScale, kMostScale).value_or(32);
    rope["beta_slow"] = yarn.Number("alpha", kLeastScale, kMostScale).value_or(1);
    if (yarn.Flag("apply_scale") == false) rope["attention_factor"] = 1;
  }
  if (!params.Has("llama_4_scaling")) return;
  const Settings growth = params.Under("llama_4_scaling");
  const int64_t period = growth.RequiredInteger(kOriginal, 1, kMaxContext);
  if (rope.value(kOriginal, period) != period) params.Refuse("different original contexts in yarn and llama_4_scaling");
  config["model_type"] = "ministral3";
  rope[kOriginal] = period;
  rope["llama_4_scaling_beta"] = growth.RequiredNumber("beta", 0, kMostAmplitude);
}

void ReadParamsExperts(const Settings& params, json& config) {
  if (!params.Has("moe")) return;
  if (params.Has("llama_4_scaling")) params.Refuse("experts together with llama_4_scaling");
  config["model_type"] = "mixtral";
  config["num_local_experts"] = params.Under("moe").RequiredInteger("num_experts", 1, kMaxExperts);
  config["num_experts_per_tok"] = params.Under("moe").RequiredInteger("num_experts_per_tok", 1, kMaxExperts);
}

// Files from llm-compressor have the same quantization_config as a config.json.
void ReadParamsQuantization(const json& root, const Settings& params, json& config) {
  if (params.Has("quantization_config")) config["quantization_config"] = root.at("quantization_config");
  if (!params.Has("quantization")) return;
  const std::string format = params.Under("quantization").Text("qformat_weight").value_or("");
  if (format != "fp8_e4m3") params.Refuse(Cat("weights in the format ", Quoted(format)));
  config["quantization_config"] = {{"quant_method", "fp8"}, {"weight_block_size", nullptr}};
}

}  // namespace

absl::StatusOr<Settings> ReadMistralParams(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const json root, ReadJsonFile(path));
  const Settings params = Settings::FromJson(path, root);
  const std::string type = params.Text("model_type").value_or("transformer");
  if (type != "transformer") params.Refuse(Cat("the model type ", Quoted(type)));
  if (params.Flag("causal") == false) params.Refuse("bidirectional attention");
  // mistral-finetune records "lora" beside merged weights too. An adapter is known by its file or its tensors.
  // clang-format off
  RefuseOtherKeys(root, {"model_type", "causal", "dim", "n_layers", "hidden_dim", "n_heads", "n_kv_heads", "head_dim",
                         "vocab_size", "norm_eps", "max_position_embeddings", "max_seq_len", "max_batch_size",
                         "tied_embeddings", "sliding_window", "_sliding_window", "rope_theta", "yarn", "llama_4_scaling",
                         "moe", "quantization", "quantization_config", "vision_encoder", "lora"}, "", params);
  // clang-format on
  const auto check = [&](const char* key, std::initializer_list<std::string_view> known) {
    if (root.contains(key)) RefuseOtherKeys(root.at(key), known, Cat(key, "."), params);
  };
  check("yarn", {"factor", "original_max_position_embeddings", "beta", "alpha", "apply_scale"});
  check("llama_4_scaling", {"original_max_position_embeddings", "beta"});
  check("moe", {"num_experts", "num_experts_per_tok"});
  check("quantization", {"qformat_weight", "qscheme_act"});

  json config = ReadParamsSizes(params);
  ReadParamsWindows(root, params, config);
  ReadParamsRope(params, config);
  ReadParamsExperts(params, config);
  ReadParamsQuantization(root, params, config);
  if (config.contains("layer_types") && config["model_type"] != "mistral")
    params.Refuse("a list of windows together with experts or llama_4_scaling");
  RETURN_IF_ERROR(params.status());
  return Settings::FromJson(path, std::move(config));
}

}  // namespace gemcut
