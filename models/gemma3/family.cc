#include <algorithm>

#include "frontend/gguf/config.h"
#include "frontend/gguf/roles.h"
#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::gemma3 {
namespace {

// GGUF has no key for query_pre_attn_scalar. It equals the head size in every model but the 27B, which has 62 layers.
void InferQueryScalar(ModelSpec& spec) {
  if (spec.layers == 62) spec.query_scalar = static_cast<double>(spec.hidden_size) / spec.query_heads;
}

// Ollama's converter omits the RoPE settings of the larger sizes, which are those with a vision tower.
void InferDefaults(const Settings& metadata, ModelSpec& spec) {
  InferQueryScalar(spec);
  const Settings model = metadata.Under("gemma3");
  if (!HasTowerInside(model)) return;
  if (!model.Has("rope.freq_base") && !model.Has("rope.global.freq_base")) spec.rope.base = 1e6;
  if (!model.Has("rope.scaling.factor")) spec.rope.factor = 8;
}

// With a tower's tensors and none of its keys, nothing tells whose the file is, nor so whether RoPE is scaled.
absl::Status CheckHasRopeScaling(const GgufFile& file) {
  if (file.Has("gemma3.rope.scaling.factor") || file.Has("gemma3.vision.block_count")) return absl::OkStatus();
  if (std::ranges::none_of(file.tensors(), IsTowerTensor, &GgufTensor::name)) return absl::OkStatus();
  return OllamaLayout(file.path(), "a vision tower inside, and no RoPE scaling");
}

}  // namespace

Family Describe() {
  Family family = gemma::Describe();
  family.name = "gemma3";
  family.title = "Gemma 3";
  family.dual_rope = true;
  family.global_period = 6;
  family.layer_modules = Join({kSandwichNorms, kAttentionModules, kHeadNorms, kFeedForwardModules});
  // clang-format off
  family.hf.classes = {
      {.model_type = "gemma3_text", .vocab_size = 262208, .eos_id = 1, .windows = Windows::kByType,
       .defaults = {.hidden_size = 2304, .layers = 26, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                    .head_dim = 256, .context_length = 131072, .window = 4096, .query_scalar = 256, .tied_head = true,
                    .rope = {.base = 1e6}},
       .keys = {.activation = "hidden_activation", .global_period = "sliding_window_pattern"}}};
  // clang-format on
  family.hf.wrappers = {{"gemma3", "gemma3_text"}};
  family.gguf.architectures = {{"gemma3"}};
  family.gguf.check_header = CheckHasRopeScaling;
  family.gguf.infer_defaults = InferDefaults;
  return family;
}

}  // namespace gemcut::models::gemma3
