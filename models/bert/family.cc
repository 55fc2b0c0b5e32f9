#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/errors.h"

namespace gemcut::models::bert {
namespace {

void RefuseVariants(const Settings& text, ModelSpec& /*spec*/) {
  const std::string positions = text.Text("position_embedding_type").value_or("absolute");
  if (positions != "absolute") text.Refuse(Cat("the position embedding type ", Quoted(positions)));
  if (text.Flag("is_decoder") == true) text.Refuse("BERT as a decoder");
}

// Only a reranker has a head, and a second type of token. The builder reports a table that is absent or misshapen.
absl::Status KeepOnlyWhatIsUsed(Checkpoint& checkpoint) {
  if (checkpoint.config.IsReranker()) return absl::OkStatus();
  std::erase_if(checkpoint.tensors, [](const auto& named) {
    return named.first.starts_with("pooler.") || named.first.starts_with("classifier.");
  });
  const auto found = checkpoint.tensors.find("embeddings.token_type_embeddings.weight");
  if (found == checkpoint.tensors.end()) return absl::OkStatus();
  StoredTensor& types = found->second;
  if (types.shape.size() != 2 || types.shape[0] < 1) return absl::OkStatus();
  types = Slice(types, 0, 0, 1);
  types.shape.erase(types.shape.begin());
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "bert",
                   .title = "BERT",
                   .activation = Activation::kGeluErf,
                   .encoder = true,
                   .rotary = false,
                   .biases = Biases::kAll,
                   .layer_prefix = "encoder.layer.",
                   .adjust_tensors = KeepOnlyWhatIsUsed};
  family.may_rerank = true;
  family.outer_modules = {
      {"embeddings.word_embeddings", "token_embd"},
      {"embeddings.position_embeddings", "position_embd"},
      {"embeddings.token_type_embeddings", "token_types"},
      {"embeddings.LayerNorm", "token_embd_norm"},
      {"pooler.dense", "pooler"},  // No GGUF file has these two.
      {"classifier", "classifier"},
  };
  family.layer_modules = {
      {"attention.self.query", "attn_q"},
      {"attention.self.key", "attn_k"},
      {"attention.self.value", "attn_v"},
      {"attention.output.dense", "attn_output"},
      {"attention.output.LayerNorm", "attn_output_norm"},
      {"intermediate.dense", "ffn_up"},
      {"output.dense", "ffn_down"},
      {"output.LayerNorm", "layer_output_norm"},
  };
  // clang-format off
  family.hf.classes = {
      {.model_type = "bert", .vocab_size = 30522,
       .defaults = {.hidden_size = 768, .layers = 12, .feed_forward_size = 3072, .query_heads = 12,
                    .context_length = 512, .epsilon = 1e-12, .tied_head = true},
       .keys = {.kv_heads = "", .head_dim = "", .epsilon = "layer_norm_eps"}, .read_own_keys = RefuseVariants}};
  // clang-format on
  family.hf.tensor_prefix = "bert.";
  family.hf.respellings = {{"LayerNorm.gamma", "LayerNorm.weight"}, {"LayerNorm.beta", "LayerNorm.bias"}};
  family.gguf = {.architectures = {{"bert"}}, .epsilon_key = "attention.layer_norm_epsilon"};
  return family;
}

}  // namespace gemcut::models::bert
