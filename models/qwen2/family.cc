#include "frontend/checkpoint/errors.h"
#include "models/module_names.h"

namespace gemcut::models::qwen2 {
namespace {

// Qwen's configs state a window that is switched off, so the window counts only if the file says which layers have it.
void IgnoreUnusedWindow(const Settings& model, ModelSpec& spec) {
  if (!model.Has("attention.sliding_window_pattern")) spec.sliding.assign(spec.layers, false);
}

// The shared attention block treats biases as optional, so it would run without these.
absl::Status CheckBiases(Checkpoint& checkpoint) {
  for (size_t i = 0; i < checkpoint.config.layers.size(); ++i) {
    for (const std::string_view name : {"q_proj", "k_proj", "v_proj"}) {
      const std::string module = Cat("layers.", i, ".self_attn.", name);
      if (checkpoint.tensors.contains(module + ".weight") && !checkpoint.tensors.contains(module + ".bias")) {
        return Damaged(checkpoint.path, Cat("it lacks ", Quoted(module + ".bias"), ", which a qwen2 model needs"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "qwen2", .title = "Qwen2", .biases = Biases::kQkv, .adjust_tensors = CheckBiases};
  family.outer_modules = Join({kDecoderModules});
  family.layer_modules = Join({kPreNorms, kAttentionModules, kFeedForwardModules});
  // clang-format off
  family.hf.classes = {
      {.model_type = "qwen2", .vocab_size = 151936, .windows = Windows::kOptIn,
       .defaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 22016, .query_heads = 32, .kv_heads = 32,
                    .context_length = 32768, .window = 4096}}};
  // clang-format on
  family.gguf = {.architectures = {{"qwen2"}}, .read_own_keys = IgnoreUnusedWindow};
  return family;
}

}  // namespace gemcut::models::qwen2
