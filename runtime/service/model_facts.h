// What the routes that describe a model say of it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/text/tokenizer/tokenizer.h"

namespace gemcut::service {

struct ModelFacts {
  std::string name = {};    // In answers.
  std::string parent = {};  // For an adapter, the name of its base.
  std::string family = {};
  std::string digest = {};  // 64 hexadecimal digits, which change with the weights.
  uint64_t bytes = 0;       // Of the artifact.
  int64_t modified = 0;     // In Unix seconds.
  int64_t layers = 0, hidden_size = 0;
  int64_t context_size = 0;
  std::vector<std::string> capabilities = {};  // By Ollama's names, such as "vision".
};

std::string DigestOfModel(std::string_view fingerprint);
std::vector<std::string> GeneratorCapabilities(const Tokenizer& tokenizer, bool can_chat, bool takes_images);

}  // namespace gemcut::service
