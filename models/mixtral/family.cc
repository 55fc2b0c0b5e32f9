#include "frontend/checkpoint/limits.h"
#include "models/module_names.h"

namespace gemcut::models::mixtral {
namespace {

constexpr ModuleName kExpertModules[] = {{"mlp.gate", "ffn_gate_inp"},
                                         {"mlp.experts.gate_proj", "ffn_gate_exps"},
                                         {"mlp.experts.up_proj", "ffn_up_exps"},
                                         {"mlp.experts.gate_up_proj", "ffn_gate_up_exps"},
                                         {"mlp.experts.down_proj", "ffn_down_exps"}};

void ReadExperts(const Settings& text, ModelSpec& spec) {
  const std::string_view count_key = text.Has("num_experts") ? "num_experts" : "num_local_experts";
  spec.experts = {.count = text.Integer(count_key, 1, kMaxExperts).value_or(8),
                  .chosen = text.Integer("num_experts_per_tok", 1, kMaxExperts).value_or(2),
                  .width = spec.feed_forward_size};
}

bool HasExperts(const Settings& model) { return model.Integer("expert_count", 0, kMaxExperts).value_or(0) != 0; }

}  // namespace

Family Describe() {
  Family family = {.name = "mixtral", .title = "Mixtral"};
  family.outer_modules = Join({kDecoderModules});
  family.layer_modules = Join({kPreNorms, kAttentionModules, kExpertModules});
  // clang-format off
  family.hf.classes = {
      {.model_type = "mixtral", .eos_id = 2, .windows = Windows::kEveryLayer,
       .defaults = {.hidden_size = 4096, .layers = 32, .feed_forward_size = 14336, .query_heads = 32, .kv_heads = 8,
                    .context_length = 131072, .epsilon = 1e-5, .rope = {.base = 1e6}},
       .read_own_keys = ReadExperts}};
  // clang-format on
  family.hf.respellings = {{".block_sparse_moe.", ".mlp."},
                           {".w1.", ".gate_proj."},
                           {".w3.", ".up_proj."},
                           {".w2.", ".down_proj."},
                           {".block_sparse_moe.switch_mlp.", ".mlp.experts."}};  // The last is MLX's.
  family.gguf = {.architectures = {{"llama", HasExperts}, {"mistral3", HasExperts}},
                 .defaults = {.adjacent_pairs = true},
                 .expert_width_key = "feed_forward_length"};
  return family;
}

}  // namespace gemcut::models::mixtral
