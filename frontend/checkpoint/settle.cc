#include "frontend/checkpoint/settle.h"

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/assistant.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"

namespace gemcut {
namespace {

absl::Status SettleEmbedding(const Family& family, bool may_tie, Checkpoint& checkpoint) {
  constexpr std::string_view kHead = "lm_head.weight";
  auto& tensors = checkpoint.tensors;
  const std::string name = family.EmbeddingName();
  // The safetensors library keeps one name of a shared tensor, which may be the head's.
  const bool may_move = may_tie && !checkpoint.gguf && !tensors.contains("lm_head.weight_scale");
  if (const auto head = tensors.find(kHead); may_move && head != tensors.end()) {
    if (tensors.emplace(name, head->second).second) tensors.erase(head);
  }
  const auto embedding = tensors.find(name);
  if (embedding == tensors.end()) {
    return Invalid(checkpoint.path, " has no token embeddings; check that it holds a whole model");
  }
  const std::vector<int64_t>& shape = embedding->second.shape;
  if (shape.size() != 2 || shape[0] < 1 || shape[0] > kMaxVocabulary) {
    return Damaged(checkpoint.path, Cat("its token embeddings have the shape [", absl::StrJoin(shape, ", "),
                                        "], and not that of a table of 1 to ", kMaxVocabulary, " rows"));
  }
  checkpoint.config.vocab_size = shape[0];
  checkpoint.config.tied_head = may_tie && !tensors.contains(kHead);
  return absl::OkStatus();
}

// Every token of a single text has the first type. The model reports a table that is absent or misshapen.
void KeepFirstTokenType(Checkpoint& checkpoint) {
  const auto found = checkpoint.tensors.find("embeddings.token_type_embeddings.weight");
  if (found == checkpoint.tensors.end()) return;
  StoredTensor& types = found->second;
  if (types.shape.size() != 2 || types.shape[0] < 1) return;
  types = Slice(types, 0, 0, 1);
  types.shape.erase(types.shape.begin());
}

// Other families' biases are optional, so the model would run without these.
absl::Status CheckQwen2Biases(const Checkpoint& checkpoint) {
  for (size_t i = 0; i < checkpoint.config.layers.size(); ++i) {
    for (const std::string_view name : {"q_proj", "k_proj", "v_proj"}) {
      const std::string module = Cat(kQwen2.layer_prefix, i, ".self_attn.", name);
      if (checkpoint.tensors.contains(module + ".weight") && !checkpoint.tensors.contains(module + ".bias")) {
        return Damaged(checkpoint.path, Cat("it lacks ", Quoted(module + ".bias"), ", which a qwen2 model needs"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SettleTensors(const Family& family, bool may_tie, Checkpoint& checkpoint) {
  if (&family == &kBert) KeepFirstTokenType(checkpoint);
  if (&family == &kQwen2) RETURN_IF_ERROR(CheckQwen2Biases(checkpoint));
  if (&family == &kGemma4Assistant) RETURN_IF_ERROR(SplitPreProjection(checkpoint));
  return SettleEmbedding(family, may_tie, checkpoint);
}

}  // namespace gemcut
