#include "frontend/gguf/stored_tower.h"

#include "absl/strings/str_replace.h"
#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/towers.h"
#include "frontend/gguf/checkpoint.h"
#include "frontend/gguf/metadata.h"
#include "frontend/gguf/roles.h"

namespace gemcut {
namespace {

struct OllamaTower {
  std::string_view architecture;
  schema::Modality modality;
  std::string_view projector;
  Respellings respellings;  // Which give its tensors their names in an mmproj file.
};

const OllamaTower* FindOllamaTower(std::string_view architecture, schema::Modality modality) {
  // clang-format off
  static const OllamaTower kTowers[] = {
      {"gemma3", schema::Modality::Image, "gemma3",
       {{"patch_embedding", "patch_embd"}, {"position_embedding", "position_embd"}, {"post_layernorm", "post_ln"},
        {"layer_norm", "ln"}, {"attn_output", "attn_out"}, {"mlp.fc1", "ffn_up"}, {"mlp.fc2", "ffn_down"},
        {"mm.mm_", "mm."}}},
      {"mistral3", schema::Modality::Image, "pixtral",
       {{"patch_conv", "patch_embd"}, {"encoder_norm", "pre_ln"}, {"attn_norm", "ln1"}, {"ffn_norm", "ln2"},
        {"attn_output", "attn_out"}, {"mm.norm", "mm.input_norm"}, {".merging_layer", ""}, {"mm.linear_", "mm."}}},
      {"gemma4", schema::Modality::Image, "gemma4v", {{"model.vision_tower.", "v."}}},
      {"gemma4", schema::Modality::Audio, "gemma4a",
       {{"a.pre_encode.out", "a.input_projection"}, {"mm.a.fc", "a.pre_encode.out"}, {"ln1", "attn_pre_norm"},
        {"ln2", "attn_post_norm"}, {"layer_pre_norm", "ln2"}, {"linear_pos", "attn_k_rel"}}}};
  // clang-format on
  for (const OllamaTower& tower : kTowers) {
    if (tower.architecture == architecture && tower.modality == modality) return &tower;
  }
  return nullptr;
}

schema::Modality ModalityOfTensor(std::string_view name) {
  return name.starts_with("a.") || name.starts_with("mm.a.") ? schema::Modality::Audio : schema::Modality::Image;
}

absl::Status ReadTowerTensors(const GgufFile& file, schema::Modality modality, const Respellings& respellings,
                              StoredTower& tower) {
  std::vector<TensorRecord> records;
  for (const GgufTensor& entry : file.tensors()) {
    if (!IsTowerTensor(entry.name) || ModalityOfTensor(entry.name) != modality) continue;
    ASSIGN_OR_RETURN(records.emplace_back(), ReadGgufRecord(file.path(), entry));
  }
  RETURN_IF_ERROR(LocateTensors(file.path(), file.file()->bytes(), records));
  for (const TensorRecord& record : records) {
    const std::string& name = record.tensor.source_name;
    if (!tower.tensors.emplace(absl::StrReplaceAll(name, respellings), record.tensor).second) {
      return Damaged(file.path(), Cat("it has the tensor ", Quoted(name), " twice"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

int64_t StoredTower::SizeOf(std::string_view tensor, size_t axis) const {
  const auto found = tensors.find(tensor);
  return found != tensors.end() && axis < found->second.shape.size() ? found->second.shape[axis] : 0;
}

absl::StatusOr<std::vector<StoredTower>> ReadStoredTowers(const GgufFile& file) {
  const Settings metadata = MetadataOf(file);
  const bool by_ollama = RoleOf(file) != GgufRole::kProjector;
  const std::string architecture = by_ollama ? metadata.Text("general.architecture").value_or("") : "clip";
  const Settings shared = metadata.Under(architecture);
  std::vector<StoredTower> towers;
  for (const schema::Modality modality : {schema::Modality::Image, schema::Modality::Audio}) {
    StoredTower tower = {.by_ollama = by_ollama, .shared = shared, .own = shared.Under(TowerName(modality))};
    const OllamaTower* layout = by_ollama ? FindOllamaTower(architecture, modality) : nullptr;
    RETURN_IF_ERROR(ReadTowerTensors(file, modality, layout != nullptr ? layout->respellings : Respellings(), tower));
    if (tower.tensors.empty()) continue;
    tower.projector =
        layout != nullptr
            ? std::string(layout->projector)
            : tower.own.Text("projector_type").value_or(shared.Text("projector_type").value_or(architecture));
    towers.push_back(std::move(tower));
  }
  RETURN_IF_ERROR(metadata.status());
  return towers;
}

}  // namespace gemcut
