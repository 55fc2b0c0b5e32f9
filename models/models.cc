#include "models/models.h"

#include <map>

namespace gemcut::models {

ModelFunction* ForFamily(std::string_view family) {
  static const std::map<std::string_view, ModelFunction*> kFamilies = {
      {"bert", Bert},       {"embeddinggemma", EmbeddingGemma},
      {"gemma", Gemma},     {"gemma2", Gemma2},
      {"gemma3", Gemma3},   {"gemma4", Gemma4},
      {"gpt2", Gpt2},       {"llama", Llama},
      {"mixtral", Mixtral}, {"qwen2", Llama},
      {"qwen3", Qwen3},
  };
  const auto found = kFamilies.find(family);
  return found == kFamilies.end() ? nullptr : found->second;
}

}  // namespace gemcut::models
