#include "models/models.h"

#include <map>

namespace gemcut::models {

ModelFunction* ForFamily(std::string_view family) {
  static const std::map<std::string_view, ModelFunction*> kFamilies = {
      {"gemma", Gemma}, {"gemma2", Gemma2}, {"gemma3", Gemma3}, {"gpt2", Gpt2}, {"llama", Llama},
  };
  const auto found = kFamilies.find(family);
  return found == kFamilies.end() ? nullptr : found->second;
}

}  // namespace gemcut::models
