// The configuration classes of transformers. Files leave out whatever equals a default, so these are part of the
// format.
#pragma once

#include <cstdint>
#include <string_view>

#include "frontend/checkpoint/model_spec.h"

namespace gemcut {

// The keys that classes spell differently. An empty one is not read.
struct ConfigKeys {
  std::string_view hidden_size = "hidden_size", layers = "num_hidden_layers", feed_forward_size = "intermediate_size",
                   query_heads = "num_attention_heads", kv_heads = "num_key_value_heads", head_dim = "head_dim",
                   context_length = "max_position_embeddings", epsilon = "rms_norm_eps", activation = "hidden_act";
};

// Which layers sliding_window applies to.
enum class Windows {
  kNone,
  kEveryLayer,
  kByType,  // Those that layer_types lists, or else the family's pattern.
  kOptIn,   // With use_sliding_window, those that layer_types lists, or else all from max_window_layers on.
};

struct ConfigClass {
  std::string_view model_type;
  const Family* family;
  int64_t vocab_size = 32000;
  int64_t eos_id = -1;
  Windows windows = Windows::kNone;
  ModelSpec defaults;
  ConfigKeys keys;
  void (*read_own_keys)(const Settings& text, ModelSpec& spec) = nullptr;  // Runs after those that all share.
};

// Null for a type that gemcut lacks.
const ConfigClass* FindConfigClass(std::string_view model_type);

// For a class that keeps a text model under text_config, that model's default type. Otherwise empty.
std::string_view WrappedType(std::string_view model_type);

}  // namespace gemcut
