// A model's sizes and options, the same whichever file format stated them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gemcut {

enum class Activation { kGeluTanh, kSilu };

struct RopeConfig {
  std::vector<float> frequencies;  // head_dim / 2 of them, with any scaling applied. Empty for no rotation.
  bool adjacent_pairs = false;  // Pairs (2i, 2i + 1), as GGUF's llama orders its rows, and not (i, i + head_dim / 2).
};

struct LayerConfig {
  int64_t query_heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  int64_t feed_forward_size = 0;
  int64_t window = 0;  // Keys that a query sees, its own included. 0 for all.
  float query_scale = 0;
  float score_cap = 0;  // 0 for none.
  RopeConfig rope;
};

struct ModelConfig {
  std::string family;  // "gemma", "gemma2", "gemma3", "llama" (Mistral too) or "gpt2".
  int64_t hidden_size = 0;
  int64_t vocab_size = 0;
  int64_t context_length = 0;
  float epsilon = 0;
  float gain_offset = 0;  // Added to every norm's stored gain: 1 for Gemma in safetensors.
  float logit_cap = 0;    // 0 for none.
  bool tied_head = false;
  Activation activation = Activation::kSilu;
  std::vector<LayerConfig> layers;
};

// How the checkpoint's publisher wants it sampled.
struct GenerationConfig {
  std::optional<float> temperature, top_p, min_p, repeat_penalty;
  std::optional<int32_t> top_k;
  std::vector<int32_t> stop_ids;
  std::vector<int32_t> suppressed_ids;
};

}  // namespace gemcut
