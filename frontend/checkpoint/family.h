// What each family of models has in common, whichever format holds it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "frontend/checkpoint/config.h"

namespace gemcut {

// A module's name in each format, without ".weight" or ".bias".
struct ModuleName {
  std::string_view transformers;
  std::string_view gguf;
  bool transposed = false;  // In safetensors.
};

struct Family {
  std::string_view name;
  Activation activation = Activation::kSilu;
  bool encoder = false;  // Attention looks both ways, and the result is one vector for a text.
  bool rotary = true;
  bool dual_rope = false;     // Sliding layers have a RoPE base of their own, and are never scaled.
  int64_t global_period = 0;  // Every layer at a multiple of this, counting from 1, ignores the window. 0 for none.
  float gain_offset = 0;      // In safetensors. GGUF's converter has added it already.
  std::string_view layer_prefix = "layers.";
  std::span<const ModuleName> outer_modules;
  std::span<const ModuleName> layer_modules;
  std::span<const ModuleName> layer_parameters;  // Tensors that are no module's weight, by their whole names.

  // The name in Checkpoint::tensors of the table of token embeddings.
  std::string EmbeddingName() const;
};

extern const Family kGemma, kGemma2, kGemma3, kGemma4, kGemma4Assistant, kLlama, kMixtral, kQwen2, kQwen3, kGpt2,
    kEmbeddingGemma, kBert;

}  // namespace gemcut
