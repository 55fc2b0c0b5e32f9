#include "models/module_names.h"

namespace gemcut::models::gemma {
namespace {

// Gemma 1 was released with "gelu" in its config, though it was trained with the tanh approximation.
void CorrectActivation(const Settings& text, ModelSpec& spec) {
  if (text.Text("hidden_act") == "gelu") spec.activation = Activation::kGeluTanh;
}

}  // namespace

Family Describe() {
  Family family = {.name = "gemma",
                   .title = "Gemma",
                   .activation = Activation::kGeluTanh,
                   .gain_offset = 1,
                   .scales_embeddings = true};
  family.outer_modules = Join({kDecoderModules});
  family.layer_modules = Join({kPreNorms, kAttentionModules, kFeedForwardModules});
  // clang-format off
  family.hf.classes = {
      {.model_type = "gemma", .vocab_size = 256000, .eos_id = 1,
       .defaults = {.hidden_size = 3072, .layers = 28, .feed_forward_size = 24576, .query_heads = 16, .kv_heads = 16,
                    .head_dim = 256, .context_length = 8192, .tied_head = true},
       .read_own_keys = CorrectActivation}};
  // clang-format on
  family.gguf = {.architectures = {{"gemma"}}, .add_space_prefix = false};
  return family;
}

}  // namespace gemcut::models::gemma
