#include "frontend/checkpoint/experts.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {
namespace {

constexpr char kFused[] = ".gate_up_proj.";

std::string Describe(const StoredTensor& tensor) {
  return Cat(Quoted(tensor.source_name), " (", tensor.encoding->name, " [", absl::StrJoin(tensor.shape, ", "), "])");
}

absl::StatusOr<StoredTensor> StackPieces(const std::multimap<int64_t, StoredTensor>& pieces,
                                         const Checkpoint& checkpoint) {
  const int64_t count = checkpoint.config.experts.count;
  const StoredTensor& first = pieces.begin()->second;
  for (int64_t expert = 0; expert < count; ++expert) {
    if (pieces.contains(expert)) continue;
    return Damaged(checkpoint.path, Cat("its config has ", count, " experts, but expert ", expert,
                                        " has no tensor like ", Quoted(first.source_name)));
  }
  if (std::ssize(pieces) != count) {
    return Damaged(checkpoint.path, Cat("its config has ", count, " experts, but it holds ", pieces.size(),
                                        " tensors like ", Quoted(first.source_name)));
  }
  std::vector<StoredTensor> ordered;
  for (const auto& [expert, piece] : pieces) {
    if (piece.encoding != first.encoding || piece.shape != first.shape) {
      return Unsupported(checkpoint.path,
                         Cat("experts of different types or shapes, ", Describe(first), " and ", Describe(piece)),
                         "use a newer conversion of the model");
    }
    ordered.push_back(piece);
  }
  return Stack(std::move(ordered));
}

// Gives a row to each expert, where a file has one number for each or one for all.
StoredTensor WithRowPerExpert(const StoredTensor& scale, int64_t experts) {
  if (scale.shape.size() != 1 || scale.encoding->quantized()) return scale;
  if (scale.shape[0] == 1) return Stack(std::vector(experts, scale));
  return scale.shape[0] == experts ? AsColumn(scale) : scale;
}

// Each expert's gate rows come first.
absl::Status AddHalves(const std::string& key, const StoredTensor& fused, Checkpoint& checkpoint) {
  const ExpertConfig& experts = checkpoint.config.experts;
  const bool is_weight = key.ends_with(".weight");
  const bool for_all_rows = !is_weight && fused.shape.size() <= 2 && !fused.shape.empty() && fused.shape.back() == 1;
  const bool has_rows = is_weight ? fused.shape.size() == 3 : fused.shape.size() == 2 && !fused.encoding->quantized();
  if (!for_all_rows && (!has_rows || fused.shape[0] != experts.count || fused.shape[1] != 2 * experts.width)) {
    return Damaged(checkpoint.path,
                   Cat(Quoted(fused.source_name), " has the shape [", absl::StrJoin(fused.shape, ", "),
                       "], but the config calls for ", experts.count, " experts of ", 2 * experts.width, " rows"));
  }
  for (const int64_t half : {0, 1}) {
    RETURN_IF_ERROR(AddTensor(checkpoint.path,
                              absl::StrReplaceAll(key, {{kFused, half == 0 ? ".gate_proj." : ".up_proj."}}),
                              for_all_rows ? fused : Slice(fused, 1, half * experts.width, experts.width), checkpoint));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status StackExperts(const ExpertPieces& pieces, Checkpoint& checkpoint) {
  for (const auto& [key, by_expert] : pieces) {
    ASSIGN_OR_RETURN(StoredTensor stack, StackPieces(by_expert, checkpoint));
    RETURN_IF_ERROR(AddTensor(checkpoint.path, key, std::move(stack), checkpoint));
  }
  const int64_t count = checkpoint.config.experts.count;
  std::vector<std::string> fused_keys;
  for (auto& [key, tensor] : checkpoint.tensors) {
    if (!absl::StrContains(key, ".experts.")) continue;
    if (count == 0) {
      return Invalid(checkpoint.path, " holds ", Quoted(tensor.source_name), ", but the model's config has no ",
                     "experts; use the config that came with these weights");
    }
    if (key.ends_with(".weight_scale")) tensor = WithRowPerExpert(tensor, count);
    if (absl::StrContains(key, kFused)) fused_keys.push_back(key);
  }
  for (const std::string& key : fused_keys) {
    RETURN_IF_ERROR(AddHalves(key, checkpoint.tensors.extract(key).mapped(), checkpoint));
  }
  return absl::OkStatus();
}

}  // namespace gemcut
