// Everything that the readers need to know about a family of models. Each family's folder in models/ fills one in.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/model_spec.h"

namespace gemcut {

struct TensorRecord;

// A module's name in each format, without ".weight" or ".bias". GGUF uses the same names for every family, so that
// name also serves as the module's role.
struct ModuleName {
  std::string_view transformers;
  std::string_view gguf;
  bool transposed = false;  // Safetensors stores its weight as [in, out].
};

// Pairs of a substring that some files have in their tensor names, and the usual spelling of it.
using Respellings = std::vector<std::pair<absl::string_view, absl::string_view>>;

// The shape of each module's weight, by the module's role.
using ShapeTable = std::map<std::string_view, std::vector<int64_t>>;

// Tells apart the families that share a model type or an architecture. An entry whose condition holds is preferred to
// one that has no condition.
using FamilyCondition = bool(const Settings& model);

// The keys of config.json that classes spell differently. An empty key is not read.
struct ConfigKeys {
  std::string_view hidden_size = "hidden_size", layers = "num_hidden_layers", feed_forward_size = "intermediate_size",
                   query_heads = "num_attention_heads", kv_heads = "num_key_value_heads", head_dim = "head_dim",
                   context_length = "max_position_embeddings", epsilon = "rms_norm_eps", activation = "hidden_act",
                   bidirectional = "use_bidirectional_attention", global_period;
};

// The layers to which sliding_window applies.
enum class Windows {
  kNone,
  kEveryLayer,
  kByType,  // The layers that layer_types lists, or else the family's pattern.
  kOptIn,   // With use_sliding_window, the layers that layer_types lists, or else all from max_window_layers on.
};

// A configuration class of transformers. config.json omits values that equal the defaults, so readers must know them.
struct ConfigClass {
  std::string_view model_type;
  FamilyCondition* condition = nullptr;
  int64_t vocab_size = 32000;
  int64_t eos_id = -1;
  Windows windows = Windows::kNone;
  ModelSpec defaults;
  ConfigKeys keys;
  void (*read_own_keys)(const Settings& text, ModelSpec& spec) = nullptr;  // Runs after the common keys are read.
};

// A configuration class that keeps a text model under text_config.
struct WrapperClass {
  std::string_view model_type, default_text_type;
};

// How a Hugging Face folder holds a family.
struct HfFormat {
  std::vector<ConfigClass> classes;
  std::vector<WrapperClass> wrappers;
  bool reads_per_layer_config = false;  // Otherwise a config with that key is refused.
  void (*read_wrapper_keys)(const Settings& file, ModelSpec& spec) = nullptr;  // Runs after the text model's are read.
  std::vector<int64_t> stop_ids;  // Always added, unless the vocabulary is smaller than the class's.

  std::string_view tensor_prefix;                  // May precede any tensor's name, as "model." may.
  std::vector<std::string_view> skipped_suffixes;  // The ends of the names of tensors that are not weights.
  Respellings respellings;
  // Runs last. `records` lists every tensor of the folder, including those that no module claimed.
  absl::Status (*use_records)(const std::vector<TensorRecord>& records, Checkpoint& checkpoint) = nullptr;
  // For random weights: the shapes of any modules whose roles frontend/huggingface/implied_tensors.cc lacks.
  ShapeTable (*own_shapes)(const ModelConfig& config) = nullptr;
};

// A value of general.architecture.
struct GgufArchitecture {
  std::string_view name;
  FamilyCondition* condition = nullptr;
};

// How a GGUF file holds a family. `metadata` has all the file's keys, and `model` those under the architecture's name.
struct GgufFormat {
  std::vector<GgufArchitecture> architectures;
  absl::Status (*check_header)(const GgufFile& file) = nullptr;
  ModelSpec defaults;
  std::string_view epsilon_key = "attention.layer_norm_rms_epsilon";
  std::string_view expert_width_key;  // If it is empty, a file with experts is refused.
  // Runs once the sizes and RoPE are read, to set defaults that only some of the family's models have.
  void (*infer_defaults)(const Settings& metadata, ModelSpec& spec) = nullptr;
  void (*read_own_keys)(const Settings& model, ModelSpec& spec) = nullptr;  // Runs after the common keys are read.
  std::vector<std::string_view> stop_tokens;                                // Added to those that the file lists.
  bool add_space_prefix = true;  // The default of a SentencePiece tokenizer's key of that name.

  std::vector<std::string_view> skipped_prefixes;  // The starts of the names of tensors that are not used.
  Respellings respellings;
};

// The files that describe a folder's towers. Each processor's keys come from whichever file has them.
struct TowerSettings {
  Settings config;  // All of config.json.
  Settings own;     // Its part for this tower.
  Settings processor;
  Settings image_processor;
  Settings feature_extractor;
};

// How checkpoints hold a tower. A tensor's key is its module's name in transformers, with "layers.N." for a layer.
struct TowerFormat {
  schema::Modality modality = schema::Modality::Image;
  schema::Scheme scheme = schema::Scheme::Gemma3;
  std::vector<std::string_view> model_types;  // Of the configs that have such a tower.
  // The starts of its tensors' names, after any "model.", and what replaces each. The first match counts.
  Respellings prefixes;
  Respellings respellings;
  // `tower` starts with the text model's width and epsilon. Errors go to the settings.
  void (*read_config)(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) = nullptr;
  // How the text model attends among its soft tokens. Null for causally.
  ImageAttention (*attention)(const TowerSettings& settings) = nullptr;
};

// The modules that have a bias.
enum class Biases {
  kByConfig,  // Those for which attention_bias and mlp_bias ask.
  kQkv,       // The query, key and value projections, whatever attention_bias says.
  kAll,       // Every linear and norm, except the head.
};

struct Family {
  std::string_view name;        // The name of its folder, which artifacts record.
  std::string_view title;       // Its name in messages: "Gemma 4". An assistant has its target's.
  std::string_view drafts_for;  // For an assistant, the name of its target's family.
  Activation activation = Activation::kSilu;
  bool encoder = false;  // Attention is bidirectional, and the result is one vector for each text.
  bool rotary = true;
  bool dual_rope = false;     // Sliding layers have a RoPE base of their own, and are never scaled.
  int64_t global_period = 0;  // Every layer at a multiple of this, counting from 1, ignores the window. 0 for none.
  float gain_offset = 0;      // Added to each norm's gain in safetensors. GGUF's converter has added it already.
  bool scales_embeddings = false;  // Token embeddings are multiplied by the square root of their width.
  Biases biases = Biases::kByConfig;
  bool may_rerank = false;   // Whether its forward pass has the head of a sequence classifier.
  size_t dense_modules = 0;  // The number of linears that the published encoder applies after pooling.

  std::string_view layer_prefix = "layers.";
  std::vector<ModuleName> outer_modules;
  std::vector<ModuleName> layer_modules;
  std::vector<ModuleName> layer_parameters;  // Tensors that are no module's weight, by their full names.

  HfFormat hf;
  GgufFormat gguf;
  std::optional<TowerFormat> tower;  // Set for a tower, which has no config class or architecture of its own.
  // Checks or rearranges Checkpoint::tensors, in either format, once they have their keys.
  absl::Status (*adjust_tensors)(Checkpoint& checkpoint) = nullptr;
  // For an assistant: checks that it suits `target`, and points its layers at the target's KV caches.
  absl::Status (*fit_to_target)(Checkpoint& assistant, const Checkpoint& target) = nullptr;
};

// The families that a reader may recognise. They must outlive the checkpoints that it returns.
using Families = std::span<const Family>;

}  // namespace gemcut
