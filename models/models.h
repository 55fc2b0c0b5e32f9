// The families that gemcut runs.
#pragma once

#include <string_view>

#include "frontend/builder/builder.h"

namespace gemcut::models {

ModelFunction Bert, EmbeddingGemma, Gemma, Gemma2, Gemma3, Gemma4, Gpt2, Llama, Mixtral, Qwen3;
AssistantFunction Gemma4Assistant;

// The model for a ModelConfig::family, or null.
ModelFunction* ForFamily(std::string_view family);

}  // namespace gemcut::models
