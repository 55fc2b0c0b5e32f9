#include "frontend/checkpoint/family.h"

#include <algorithm>
#include <array>

#include "runtime/platform/status.h"

namespace gemcut {
namespace {

template <size_t Old, size_t New>
constexpr std::array<ModuleName, Old + New> With(const std::array<ModuleName, Old>& base,
                                                 const ModuleName (&more)[New]) {
  std::array<ModuleName, Old + New> all;
  std::ranges::copy(more, std::ranges::copy(base, all.begin()).out);
  return all;
}

constexpr auto kOuter =
    std::to_array<ModuleName>({{"embed_tokens", "token_embd"}, {"norm", "output_norm"}, {"lm_head", "output"}});
constexpr auto kEmbeddingGemmaOuter = With(kOuter, {{"dense.0", "dense_2"}, {"dense.1", "dense_3"}});
constexpr auto kGemma4Outer = With(kOuter, {{"embed_tokens_per_layer", "per_layer_token_embd"},
                                            {"per_layer_model_projection", "per_layer_model_proj"},
                                            {"per_layer_projection_norm", "per_layer_proj_norm"}});

constexpr auto kAssistantOuter = With(kOuter, {{"pre_projection", "nextn.pre_projection"},
                                               {"post_projection", "nextn.post_projection"},
                                               {"masked_embedding.centroids", "masked_embd_centroids"}});

constexpr auto kAttention = std::to_array<ModuleName>({
    {"input_layernorm", "attn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
});
constexpr auto kDenseLayer =
    With(kAttention, {{"mlp.gate_proj", "ffn_gate"}, {"mlp.up_proj", "ffn_up"}, {"mlp.down_proj", "ffn_down"}});
constexpr ModuleName kHeadNorms[] = {{"self_attn.q_norm", "attn_q_norm"}, {"self_attn.k_norm", "attn_k_norm"}};

// One name, two roles: post_attention_layernorm is the MLP's input norm here, and attention's output norm below.
constexpr auto kLlamaLayer = With(kDenseLayer, {{"post_attention_layernorm", "ffn_norm"}});
constexpr auto kQwen3Layer = With(kLlamaLayer, kHeadNorms);
constexpr auto kMixtralLayer = With(kAttention, {{"post_attention_layernorm", "ffn_norm"},
                                                 {"mlp.gate", "ffn_gate_inp"},
                                                 {"mlp.experts.gate_proj", "ffn_gate_exps"},
                                                 {"mlp.experts.up_proj", "ffn_up_exps"},
                                                 {"mlp.experts.gate_up_proj", "ffn_gate_up_exps"},
                                                 {"mlp.experts.down_proj", "ffn_down_exps"}});

constexpr auto kGemma2Layer = With(kDenseLayer, {{"post_attention_layernorm", "post_attention_norm"},
                                                 {"pre_feedforward_layernorm", "ffn_norm"},
                                                 {"post_feedforward_layernorm", "post_ffw_norm"}});
constexpr auto kGemma3Layer = With(kGemma2Layer, kHeadNorms);
constexpr auto kGemma4Layer = With(kGemma3Layer, {{"per_layer_input_gate", "inp_gate"},
                                                  {"per_layer_projection", "proj"},
                                                  {"post_per_layer_input_norm", "post_norm"},
                                                  {"pre_feedforward_layernorm_2", "pre_ffw_norm_2"},
                                                  {"post_feedforward_layernorm_1", "post_ffw_norm_1"},
                                                  {"post_feedforward_layernorm_2", "post_ffw_norm_2"},
                                                  {"router.proj", "ffn_gate_inp"},
                                                  {"experts.gate_proj", "ffn_gate_exps"},
                                                  {"experts.up_proj", "ffn_up_exps"},
                                                  {"experts.gate_up_proj", "ffn_gate_up_exps"},
                                                  {"experts.down_proj", "ffn_down_exps"}});
// In an NVFP4 file, ffn_down_exps.scale is the product of per_expert_scale and the weights' own scale.
constexpr ModuleName kGemma4Parameters[] = {{"layer_scalar", "layer_output_scale.weight"},
                                            {"router.scale", "ffn_gate_inp.scale"},
                                            {"router.per_expert_scale", "ffn_down_exps.scale"}};

constexpr ModuleName kBertOuter[] = {
    {"embeddings.word_embeddings", "token_embd"},
    {"embeddings.position_embeddings", "position_embd"},
    {"embeddings.token_type_embeddings", "token_types"},
    {"embeddings.LayerNorm", "token_embd_norm"},
};
constexpr ModuleName kBertLayer[] = {
    {"attention.self.query", "attn_q"},
    {"attention.self.key", "attn_k"},
    {"attention.self.value", "attn_v"},
    {"attention.output.dense", "attn_output"},
    {"attention.output.LayerNorm", "attn_output_norm"},
    {"intermediate.dense", "ffn_up"},
    {"output.dense", "ffn_down"},
    {"output.LayerNorm", "layer_output_norm"},
};

constexpr ModuleName kGpt2Outer[] = {
    {"wte", "token_embd"}, {"wpe", "position_embd"}, {"ln_f", "output_norm"}, {"lm_head", "output"}};
constexpr ModuleName kGpt2Layer[] = {
    {"ln_1", "attn_norm"},
    {"attn.c_attn", "attn_qkv", /*transposed=*/true},
    {"attn.c_proj", "attn_output", /*transposed=*/true},
    {"ln_2", "ffn_norm"},
    {"mlp.c_fc", "ffn_up", /*transposed=*/true},
    {"mlp.c_proj", "ffn_down", /*transposed=*/true},
};

}  // namespace

// clang-format off
constexpr Family kGemma = {.name = "gemma", .activation = Activation::kGeluTanh, .gain_offset = 1,
                           .outer_modules = kOuter, .layer_modules = kLlamaLayer};
constexpr Family kGemma2 = {.name = "gemma2", .activation = Activation::kGeluTanh, .global_period = 2, .gain_offset = 1,
                            .outer_modules = kOuter, .layer_modules = kGemma2Layer};
constexpr Family kGemma3 = {.name = "gemma3", .activation = Activation::kGeluTanh, .dual_rope = true,
                            .global_period = 6, .gain_offset = 1,
                            .outer_modules = kOuter, .layer_modules = kGemma3Layer};
constexpr Family kGemma4 = {.name = "gemma4", .activation = Activation::kGeluTanh, .dual_rope = true,
                            .global_period = 6, .outer_modules = kGemma4Outer, .layer_modules = kGemma4Layer,
                            .layer_parameters = kGemma4Parameters};
constexpr Family kGemma4Assistant = {.name = "gemma4_assistant", .activation = Activation::kGeluTanh, .dual_rope = true,
                                     .global_period = 6, .outer_modules = kAssistantOuter,
                                     .layer_modules = kGemma3Layer, .layer_parameters = kGemma4Parameters};
constexpr Family kLlama = {.name = "llama", .outer_modules = kOuter, .layer_modules = kLlamaLayer};
constexpr Family kMixtral = {.name = "mixtral", .outer_modules = kOuter, .layer_modules = kMixtralLayer};
constexpr Family kQwen2 = {.name = "qwen2", .outer_modules = kOuter, .layer_modules = kLlamaLayer};
constexpr Family kQwen3 = {.name = "qwen3", .outer_modules = kOuter, .layer_modules = kQwen3Layer};
constexpr Family kGpt2 = {.name = "gpt2", .activation = Activation::kGeluTanh, .rotary = false, .layer_prefix = "h.",
                          .outer_modules = kGpt2Outer, .layer_modules = kGpt2Layer};
constexpr Family kEmbeddingGemma = {.name = "embeddinggemma", .activation = Activation::kGeluTanh, .encoder = true,
                                    .dual_rope = true, .global_period = 6, .gain_offset = 1,
                                    .outer_modules = kEmbeddingGemmaOuter, .layer_modules = kGemma3Layer};
constexpr Family kBert = {.name = "bert", .activation = Activation::kGeluErf, .encoder = true, .rotary = false,
                          .layer_prefix = "encoder.layer.", .outer_modules = kBertOuter, .layer_modules = kBertLayer};
// clang-format on

std::string Family::EmbeddingName() const {
  return Cat(std::ranges::find(outer_modules, "token_embd", &ModuleName::gguf)->transformers, ".weight");
}

}  // namespace gemcut
