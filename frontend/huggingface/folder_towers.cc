#include "frontend/huggingface/folder_towers.h"

#include <algorithm>
#include <set>

#include "frontend/checkpoint/file_names.h"
#include "frontend/checkpoint/towers.h"
#include "frontend/huggingface/folder.h"
#include "frontend/huggingface/safetensors.h"
#include "frontend/huggingface/weight_files.h"
#include "frontend/quantized/weights.h"

namespace gemcut {
namespace {

// As in transformers, a part of processor_config.json wins over preprocessor_config.json.
absl::StatusOr<TowerSettings> ReadTowerSettings(const std::filesystem::path& folder, const std::string& tower) {
  ASSIGN_OR_RETURN(const Settings config, ReadFolderConfig(folder));
  ASSIGN_OR_RETURN(const Settings processor, Settings::FromOptionalJsonFile(folder / kProcessorConfig));
  ASSIGN_OR_RETURN(const Settings older, Settings::FromOptionalJsonFile(folder / kPreprocessorConfig));
  if (processor.Keys().empty() && older.Keys().empty()) {
    return Invalid(folder, " has neither ", kProcessorConfig, " nor ", kPreprocessorConfig, ", which its ", tower,
                   " tower needs; copy them from the model that it was made from");
  }
  const auto part = [&](const char* key) { return processor.Has(key) ? processor.Under(key) : older; };
  return TowerSettings{config, config.Under(tower + "_config"), processor, part("image_processor"),
                       part("feature_extractor")};
}

// Most quantized checkpoints leave their towers in floats, and those modules stay as they are.
absl::Status UnpackTowerWeights(const Settings& config, const Checkpoint& model, std::vector<TensorRecord>& records) {
  const auto module_of = [](std::string_view name) { return std::string(name.substr(0, name.rfind('.'))); };
  std::set<std::string> packed;
  for (const TensorRecord& record : records) {
    const StoredTensor& tensor = record.tensor;
    const bool is_float = tensor.encoding != nullptr && !tensor.encoding->quantized();
    if (!is_float && !tensor.source_name.ends_with("position_ids")) packed.insert(module_of(tensor.source_name));
  }
  if (packed.empty()) return absl::OkStatus();
  ModelConfig text = model.config;
  return RewritePackedWeights(
      config, *model.family, [&](std::string_view name) { return packed.contains(module_of(name)); },
      [](std::string_view /*module*/) { return 0; }, records, text);
}

absl::Status AttachFolderTower(const std::filesystem::path& folder, const Family& family, Checkpoint& model) {
  const TowerFormat& format = family.tower.value();
  const std::string name = TowerName(format.modality);
  ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> shards, FindWeights(folder));
  Checkpoint holder;
  std::vector<TensorRecord> records;
  for (const std::filesystem::path& shard : shards) {
    ASSIGN_OR_RETURN(std::vector<TensorRecord> all, OpenSafetensors(shard, holder));
    for (TensorRecord& record : all) {
      if (TowerKey(record.tensor.source_name, format)) records.push_back(std::move(record));
    }
  }
  if (records.empty()) {
    return Invalid(folder, " has no weights for its ", name, " tower; use a checkpoint that has kept them");
  }
  ASSIGN_OR_RETURN(const TowerSettings settings, ReadTowerSettings(folder, name));
  RETURN_IF_ERROR(UnpackTowerWeights(settings.config, model, records));
  return AddTower(family, settings, folder, records, std::move(holder.files), model);
}

}  // namespace

absl::Status AttachFolderTowers(Families families, Checkpoint& model) {
  ASSIGN_OR_RETURN(const Settings config, ReadFolderConfig(model.path));
  const std::string type = config.Text("model_type").value_or("");
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(model.path, ignored).lexically_normal();
  for (const Family& family : families) {
    if (!family.tower || std::ranges::count(family.tower->model_types, type) == 0) continue;
    if (!config.Has(TowerName(family.tower->modality) + "_config")) continue;
    const absl::Status status = AttachFolderTower(folder, family, model);
    if (absl::IsCancelled(status)) return status;
    if (!status.ok()) NoteLostTower(status, model);
  }
  if (model.towers.empty() && (config.Has("vision_config") || config.Has("audio_config"))) {
    NoteLostTower(
        Invalid("gemcut runs only the text model of ", model.family->title, "; choose a model from docs/media.md"),
        model);
  }
  return absl::OkStatus();
}

}  // namespace gemcut
