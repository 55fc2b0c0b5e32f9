#include "frontend/checkpoint/family.h"

namespace gemcut::models::gpt2 {
namespace {

void ReadScoreScaling(const Settings& text, ModelSpec& spec) {
  if (text.Flag("scale_attn_weights") == false) spec.query_scalar = 1;
  spec.scale_by_depth = text.Flag("scale_attn_by_inverse_layer_idx").value_or(false);
}

// GGUF can state sizes of attention that config.json cannot. A size of 0 was not stated.
void CheckAttentionSizes(const Settings& model, ModelSpec& spec) {
  for (const LayerOverride& layer : spec.overrides) {
    if (layer.kv_heads != 0 && spec.query_heads % layer.kv_heads != 0) return;  // Expand reports the mismatch.
    const bool has_other_heads = layer.kv_heads != 0 && layer.kv_heads != spec.query_heads;
    if (has_other_heads || (spec.head_dim != 0 && spec.query_heads * spec.head_dim != spec.hidden_size)) {
      return model.Reject("GPT-2's queries, keys and values must each be as wide as the model");
    }
  }
}

// MLX saves the linears as [out, in], under the same names. Only their shapes show it.
absl::Status RecogniseMlxLinears(Checkpoint& checkpoint) {
  const int64_t width = checkpoint.config.hidden_size;
  const auto first = checkpoint.tensors.find("h.0.attn.c_attn.weight");
  if (first == checkpoint.tensors.end() || first->second.shape != std::vector{3 * width, width})
    return absl::OkStatus();
  for (auto& [key, tensor] : checkpoint.tensors) tensor.transposed = false;
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "gpt2",
                   .title = "GPT-2",
                   .activation = Activation::kGeluTanh,
                   .rotary = false,
                   .biases = Biases::kAll,
                   .layer_prefix = "h."};
  family.outer_modules = {
      {"wte", "token_embd"}, {"wpe", "position_embd"}, {"ln_f", "output_norm"}, {"lm_head", "output"}};
  family.layer_modules = {
      {"ln_1", "attn_norm"},
      {"attn.c_attn", "attn_qkv", /*transposed=*/true},
      {"attn.c_proj", "attn_output", /*transposed=*/true},
      {"ln_2", "ffn_norm"},
      {"mlp.c_fc", "ffn_up", /*transposed=*/true},
      {"mlp.c_proj", "ffn_down", /*transposed=*/true},
  };
  // clang-format off
  family.hf.classes = {
      {.model_type = "gpt2", .vocab_size = 50257, .eos_id = 50256,
       .defaults = {.hidden_size = 768, .layers = 12, .query_heads = 12, .context_length = 1024, .epsilon = 1e-5,
                    .tied_head = true},
       .keys = {.hidden_size = "n_embd", .layers = "n_layer", .feed_forward_size = "n_inner", .query_heads = "n_head",
                .kv_heads = "", .head_dim = "", .context_length = "n_positions", .epsilon = "layer_norm_epsilon",
                .activation = "activation_function"},
       .read_own_keys = ReadScoreScaling}};
  // clang-format on
  family.hf.skipped_suffixes = {".attn.bias", ".attn.masked_bias"};  // Old versions of transformers saved the masks.
  family.gguf = {
      .architectures = {{"gpt2"}}, .epsilon_key = "attention.layer_norm_epsilon", .read_own_keys = CheckAttentionSizes};
  family.adjust_tensors = RecogniseMlxLinears;
  return family;
}

}  // namespace gemcut::models::gpt2
