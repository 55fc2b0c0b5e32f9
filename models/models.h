// The families that gemcut runs.
#pragma once

#include <string_view>

#include "frontend/builder/builder.h"

namespace gemcut::models {

ModelFunction Gemma, Gemma2, Gemma3, Gpt2, Llama;

// The model for a ModelConfig::family, or null.
ModelFunction* ForFamily(std::string_view family);

}  // namespace gemcut::models
