// The names of the modules that the blocks in blocks.h read, which families combine.
#pragma once

#include <initializer_list>
#include <span>
#include <vector>

#include "frontend/checkpoint/family.h"

namespace gemcut::models {

inline constexpr ModuleName kDecoderModules[] = {
    {"embed_tokens", "token_embd"}, {"norm", "output_norm"}, {"lm_head", "output"}};
inline constexpr ModuleName kAttentionModules[] = {{"self_attn.q_proj", "attn_q"},
                                                   {"self_attn.k_proj", "attn_k"},
                                                   {"self_attn.v_proj", "attn_v"},
                                                   {"self_attn.o_proj", "attn_output"}};
inline constexpr ModuleName kHeadNorms[] = {{"self_attn.q_norm", "attn_q_norm"}, {"self_attn.k_norm", "attn_k_norm"}};
inline constexpr ModuleName kFeedForwardModules[] = {
    {"mlp.gate_proj", "ffn_gate"}, {"mlp.up_proj", "ffn_up"}, {"mlp.down_proj", "ffn_down"}};

// post_attention_layernorm normalises the feed-forward's input in the first list, and attention's output in the second.
inline constexpr ModuleName kPreNorms[] = {{"input_layernorm", "attn_norm"}, {"post_attention_layernorm", "ffn_norm"}};
inline constexpr ModuleName kSandwichNorms[] = {{"input_layernorm", "attn_norm"},
                                                {"post_attention_layernorm", "post_attention_norm"},
                                                {"pre_feedforward_layernorm", "ffn_norm"},
                                                {"post_feedforward_layernorm", "post_ffw_norm"}};

inline constexpr ModuleName kPerLayerTables[] = {{"embed_tokens_per_layer", "per_layer_token_embd"},
                                                 {"per_layer_model_projection", "per_layer_model_proj"},
                                                 {"per_layer_projection_norm", "per_layer_proj_norm"}};
inline constexpr ModuleName kPerLayerModules[] = {
    {"per_layer_input_gate", "inp_gate"}, {"per_layer_projection", "proj"}, {"post_per_layer_input_norm", "post_norm"}};

inline std::vector<ModuleName> Join(std::initializer_list<std::span<const ModuleName>> lists) {
  std::vector<ModuleName> all;
  for (const std::span<const ModuleName> list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

}  // namespace gemcut::models
