#include "frontend/huggingface/mistral_tensors.h"

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace gemcut {
namespace {

// Each expert keeps its w1, w2 and w3, as it does in transformers' Mixtral.
std::string NameInTransformers(absl::string_view name) {
  std::string renamed(name);
  if (absl::ConsumePrefix(&name, "tok_embeddings.")) renamed = Cat("embed_tokens.", std::string(name));
  if (absl::ConsumePrefix(&name, "output.")) renamed = Cat("lm_head.", std::string(name));
  return absl::StrReplaceAll(renamed, {{".attention_norm.", ".input_layernorm."},
                                       {".attention.wq.", ".self_attn.q_proj."},
                                       {".attention.wk.", ".self_attn.k_proj."},
                                       {".attention.wv.", ".self_attn.v_proj."},
                                       {".attention.wo.", ".self_attn.o_proj."},
                                       {".ffn_norm.", ".post_attention_layernorm."},
                                       {".feed_forward.w1.", ".mlp.gate_proj."},
                                       {".feed_forward.w2.", ".mlp.down_proj."},
                                       {".feed_forward.w3.", ".mlp.up_proj."},
                                       {".feed_forward.", ".mlp."},
                                       {"qscale_weight", "weight_scale"},
                                       {"qscale_act", "activation_scale"}});
}

}  // namespace

MistralNames RenameMistralRecords(std::vector<TensorRecord>& records) {
  MistralNames names;
  for (TensorRecord& record : records) {
    const std::string own = std::exchange(record.tensor.source_name, NameInTransformers(record.tensor.source_name));
    names.emplace(record.tensor.source_name, own);
  }
  return names;
}

void FinishMistralTensors(const MistralNames& names, Checkpoint& checkpoint) {
  for (auto& [key, tensor] : checkpoint.tensors) {
    if (const auto own = names.find(tensor.source_name); own != names.end()) tensor.source_name = own->second;
  }
  for (LayerConfig& layer : checkpoint.config.layers) layer.rope.adjacent_pairs = true;
}

}  // namespace gemcut
