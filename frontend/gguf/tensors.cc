#include "frontend/gguf/tensors.h"

#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/experts.h"
#include "frontend/checkpoint/limits.h"

namespace gemcut {
namespace {

// Files from before April 2024 have a tensor for each expert: "blk.0.ffn_up.7.weight" is part of "ffn_up_exps".
std::optional<int64_t> TakeExpert(std::string& name) {
  for (const char* module : {".ffn_gate", ".ffn_up", ".ffn_down"}) {
    if (const std::optional<int64_t> expert = TakeNumberAfter(Cat(module, "."), name)) {
      absl::StrReplaceAll({{module, Cat(module, "_exps")}}, &name);
      return expert;
    }
  }
  return std::nullopt;
}

absl::Status UnknownTensor(const StoredTensor& tensor, const Checkpoint& checkpoint) {
  if (tensor.source_name.starts_with("cls."))
    return Unsupported(checkpoint.path, "the head of a reranker or classifier");
  return Unsupported(checkpoint.path,
                     Cat("the tensor ", Quoted(tensor.source_name), " in a ", checkpoint.family->name, " model"));
}

// Adds the rows of a fused attn_qkv as three tensors, or its one scale as the scale of each.
absl::Status AddQkv(const StoredTensor& fused, TensorName name, Checkpoint& checkpoint) {
  const LayerConfig& layer = checkpoint.config.layers[*name.layer];
  const int64_t query_rows = layer.query_heads * layer.head_dim;
  const int64_t kv_rows = layer.kv_heads * layer.head_dim;
  const int64_t all_rows = query_rows + 2 * kv_rows;
  const bool is_scale = name.parameter == "scale";
  const bool has_rows = fused.shape.size() == 2 || (fused.shape.size() == 1 && !fused.encoding->quantized());
  if (!is_scale && (!has_rows || fused.shape[0] != all_rows)) {
    return Damaged(checkpoint.path,
                   Cat(Quoted(fused.source_name), " does not have the ", all_rows, " rows that its heads need"));
  }
  int64_t first = 0;
  for (const auto& [module, rows] :
       {std::pair("attn_q", query_rows), std::pair("attn_k", kv_rows), std::pair("attn_v", kv_rows)}) {
    name.module = module;
    const std::optional<std::string> key = name.KeyIn(*checkpoint.family, &ModuleName::gguf);
    if (!key) return UnknownTensor(fused, checkpoint);
    RETURN_IF_ERROR(AddTensor(checkpoint.path, *key, is_scale ? fused : Slice(fused, 0, first, rows), checkpoint));
    first += rows;
  }
  return absl::OkStatus();
}

// The converter writes only what the model uses, so an unknown tensor means an unsupported feature.
absl::Status AddRenamed(const StoredTensor& tensor, ExpertPieces& pieces, Checkpoint& checkpoint) {
  // An input's scale is for hardware that multiplies 4-bit or 8-bit floats.
  if (tensor.source_name.ends_with(".input_scale")) return absl::OkStatus();
  std::string spelling = absl::StrReplaceAll(tensor.source_name, checkpoint.family->gguf.respellings);
  const std::optional<int64_t> expert = TakeExpert(spelling);
  const TensorName name = TensorName::Parse(spelling, "blk.");
  RETURN_IF_ERROR(CheckLayerExists(checkpoint.path, tensor.source_name, name, checkpoint.config));
  const std::optional<std::string> key = name.KeyIn(*checkpoint.family, &ModuleName::gguf);
  if (!key && name.layer && name.module == "attn_qkv") return AddQkv(tensor, name, checkpoint);
  if (!key) return UnknownTensor(tensor, checkpoint);
  if (!expert) return AddTensor(checkpoint.path, *key, tensor, checkpoint);
  pieces[*key].emplace(*expert, tensor);
  return absl::OkStatus();
}

absl::Status CheckScalesHaveWeights(const Checkpoint& checkpoint) {
  for (const auto& [key, tensor] : checkpoint.tensors) {
    if (key.ends_with(".weight_scale") && !checkpoint.tensors.contains(key.substr(0, key.rfind("_scale")))) {
      return Damaged(checkpoint.path, Cat("it has the scale ", Quoted(tensor.source_name), " but no such weight"));
    }
  }
  return absl::OkStatus();
}

// The converter leaves out the dense modules unless it is asked for them.
absl::Status FindDenseSizes(Checkpoint& checkpoint) {
  std::vector<int64_t>& sizes = checkpoint.config.embedding->dense_sizes;
  for (size_t index = 0; index < checkpoint.family->dense_modules; ++index) {
    const auto found = checkpoint.tensors.find(Cat("dense.", index, ".weight"));
    if (found == checkpoint.tensors.end()) continue;
    const std::vector<int64_t>& shape = found->second.shape;
    if (sizes.size() != index || shape.size() != 2 || shape[0] < 1 || shape[0] > kMaxWidth) {
      return Damaged(checkpoint.path, Cat(Quoted(found->second.source_name), " does not fit after pooling"));
    }
    sizes.push_back(shape[0]);
  }
  if (sizes.size() == checkpoint.family->dense_modules) checkpoint.config.embedding->lacks_dense = false;
  return absl::OkStatus();
}

}  // namespace

absl::Status AddGgufTensors(const std::vector<StoredTensor>& tensors, Checkpoint& checkpoint) {
  ExpertPieces pieces;
  for (const StoredTensor& tensor : tensors) RETURN_IF_ERROR(AddRenamed(tensor, pieces, checkpoint));
  RETURN_IF_ERROR(StackExperts(pieces, checkpoint));
  if (checkpoint.family->encoder) RETURN_IF_ERROR(FindDenseSizes(checkpoint));
  return CheckScalesHaveWeights(checkpoint);
}

}  // namespace gemcut
