#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::embeddinggemma {
namespace {

constexpr ModuleName kDenseModules[] = {{"dense.0", "dense_2"}, {"dense.1", "dense_3"}};

bool IsBidirectional(const Settings& text) { return text.Flag("use_bidirectional_attention") == true; }
bool IsNotCausal(const Settings& model) { return model.Flag("attention.causal") == false; }

}  // namespace

Family Describe() {
  Family family = gemma3::Describe();
  family.name = "embeddinggemma";
  family.title = "EmbeddingGemma";
  family.encoder = true;
  family.dense_modules = std::size(kDenseModules);
  family.outer_modules = Join({kDecoderModules, kDenseModules});
  family.hf.classes.front().condition = IsBidirectional;
  // Ollama's files name Gemma 3's architecture, omit the RoPE base, and number the dense modules from 0.
  family.gguf = {.architectures = {{"gemma-embedding"}, {"gemma3", IsNotCausal}},
                 .defaults = {.rope = {.base = 1e6}},
                 .add_space_prefix = false,
                 .respellings = {{"dense.0.", "dense_2."}, {"dense.1.", "dense_3."}}};
  return family;
}

}  // namespace gemcut::models::embeddinggemma
