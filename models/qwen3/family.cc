#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::qwen3 {

Family Describe() {
  Family family = qwen2::Describe();
  family.name = "qwen3";
  family.title = "Qwen3";
  family.biases = Biases::kByConfig;
  family.adjust_tensors = nullptr;
  family.layer_modules = Join({family.layer_modules, kHeadNorms});
  family.hf.classes.front().model_type = "qwen3";
  family.hf.classes.front().defaults.head_dim = 128;
  family.gguf.architectures = {{"qwen3"}};
  return family;
}

}  // namespace gemcut::models::qwen3
