#include "frontend/checkpoint/embeddings.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {

absl::Status FindEmbeddings(bool may_tie, Checkpoint& checkpoint) {
  constexpr std::string_view kHead = "lm_head.weight";
  auto& tensors = checkpoint.tensors;
  const ModuleName& table = *std::ranges::find(checkpoint.family->outer_modules, "token_embd", &ModuleName::gguf);
  const std::string name = Cat(table.transformers, ".weight");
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

}  // namespace gemcut
