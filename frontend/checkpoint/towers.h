// Makes a tower's Checkpoint, in either format, from settings and tensors that are named as in transformers.
#pragma once

#include <span>

#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// "vision" or "audio", as in config.json and --tower.
inline std::string TowerName(schema::Modality modality) {
  return modality == schema::Modality::Image ? "vision" : "audio";
}

// The key in the tower's Checkpoint::tensors. Absent if the tensor is not this tower's.
std::optional<std::string> TowerKey(std::string_view source_name, const TowerFormat& format);

// Adds a tower of this family to `model`. `files` keep the records' bytes alive, and `path` names them in errors.
// Records that are not the tower's are skipped.
absl::Status AddTower(const Family& family, const TowerSettings& settings, const std::filesystem::path& path,
                      std::span<const TensorRecord> records, std::vector<std::shared_ptr<const MappedFile>> files,
                      Checkpoint& model);

// Records why the model goes without a tower that it was published with. It still runs on text.
void NoteLostTower(const absl::Status& why, Checkpoint& model);

}  // namespace gemcut
