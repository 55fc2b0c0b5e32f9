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

constexpr ModuleName kOuter[] = {{"embed_tokens", "token_embd"}, {"norm", "output_norm"}, {"lm_head", "output"}};

constexpr auto kCommonLayer = std::to_array<ModuleName>({
    {"input_layernorm", "attn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
});

// One name, two roles: post_attention_layernorm is the MLP's input norm here, and attention's output norm below.
constexpr auto kLlamaLayer = With(kCommonLayer, {{"post_attention_layernorm", "ffn_norm"}});
constexpr auto kGemma2Layer = With(kCommonLayer, {{"post_attention_layernorm", "post_attention_norm"},
                                                  {"pre_feedforward_layernorm", "ffn_norm"},
                                                  {"post_feedforward_layernorm", "post_ffw_norm"}});
constexpr auto kGemma3Layer =
    With(kGemma2Layer, {{"self_attn.q_norm", "attn_q_norm"}, {"self_attn.k_norm", "attn_k_norm"}});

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
constexpr Family kLlama = {.name = "llama", .outer_modules = kOuter, .layer_modules = kLlamaLayer};
constexpr Family kGpt2 = {.name = "gpt2", .activation = Activation::kGeluTanh, .rotary = false, .layer_prefix = "h.",
                          .outer_modules = kGpt2Outer, .layer_modules = kGpt2Layer};
// clang-format on

std::string Family::EmbeddingName() const {
  return Cat(std::ranges::find(outer_modules, "token_embd", &ModuleName::gguf)->transformers, ".weight");
}

}  // namespace gemcut
