// Reads the file that llama.cpp's convert_lora_to_gguf.py writes.
#include <cmath>

#include "frontend/adapters/adapter_file.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/gguf/checkpoint.h"
#include "frontend/gguf/roles.h"

namespace gemcut {

absl::StatusOr<AdapterFile> ReadGgufAdapter(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const auto gguf, GgufFile::Open(path));
  if (RoleOf(*gguf) != GgufRole::kAdapter) return Invalid(path, " is no LoRA adapter; give a model as MODEL");
  ASSIGN_OR_RETURN(const std::string_view type, gguf->Get<std::string_view>("adapter.type"));
  if (type != "lora") return UnsupportedInAdapter(path, Cat("the adapter.type ", Quoted(type)));
  if (gguf->Has("adapter.alora.invocation_tokens")) return UnsupportedInAdapter(path, "alora_invocation_tokens");
  ASSIGN_OR_RETURN(const std::string_view architecture, gguf->Get<std::string_view>("general.architecture"));
  ASSIGN_OR_RETURN(const float alpha, gguf->Get<float>("adapter.lora.alpha", 0));
  if (architecture.empty()) return Damaged(path, "its general.architecture is empty");

  std::vector<TensorRecord> records;
  for (const GgufTensor& entry : gguf->tensors()) {
    ASSIGN_OR_RETURN(records.emplace_back(), ReadGgufRecord(path, entry));
  }
  RETURN_IF_ERROR(LocateTensors(path, gguf->file()->bytes(), records));
  AdapterFile file = {.path = path, .gguf_architecture = std::string(architecture), .files = {gguf->file()}};
  for (const TensorRecord& record : records) {
    const std::string& name = record.tensor.source_name;
    if (!name.ends_with(".lora_a") && !name.ends_with(".lora_b"))
      return UnsupportedInAdapter(path, Cat("the whole tensor ", Quoted(name)));
    if (name.starts_with("token_embd.")) return UnsupportedInAdapter(path, "LoRA on the embeddings");
    LowRankPair& pair = file.pairs[name.substr(0, name.rfind('.'))];
    (name.ends_with('a') ? pair.a : pair.b) = record.tensor;
  }
  RETURN_IF_ERROR(CheckPairs(file));
  for (auto& [name, pair] : file.pairs) pair.scale = alpha == 0 ? 1 : alpha / static_cast<double>(pair.rank());
  return file;
}

}  // namespace gemcut
