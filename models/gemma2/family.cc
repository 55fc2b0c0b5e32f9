#include "models/module_names.h"
#include "models/registry.h"

namespace gemcut::models::gemma2 {
namespace {

// GGUF has no key for query_pre_attn_scalar. It equals the head size in every model but the 27B, which has 46 layers.
void InferQueryScalar(const Settings& /*metadata*/, ModelSpec& spec) {
  if (spec.layers == 46) spec.query_scalar = static_cast<double>(spec.hidden_size) / spec.query_heads;
}

}  // namespace

Family Describe() {
  Family family = gemma::Describe();
  family.name = "gemma2";
  family.title = "Gemma 2";
  family.global_period = 2;
  family.layer_modules = Join({kSandwichNorms, kAttentionModules, kFeedForwardModules});
  // clang-format off
  family.hf.classes = {
      {.model_type = "gemma2", .vocab_size = 256000, .eos_id = 1, .windows = Windows::kByType,
       .defaults = {.hidden_size = 2304, .layers = 26, .feed_forward_size = 9216, .query_heads = 8, .kv_heads = 4,
                    .head_dim = 256, .context_length = 8192, .window = 4096, .query_scalar = 256, .score_cap = 50,
                    .logit_cap = 30, .tied_head = true},
       .keys = {.activation = "hidden_activation"}}};
  // clang-format on
  family.gguf.architectures = {{"gemma2"}};
  family.gguf.defaults = {.window = 4096, .score_cap = 50, .logit_cap = 30};
  family.gguf.infer_defaults = InferQueryScalar;
  return family;
}

}  // namespace gemcut::models::gemma2
