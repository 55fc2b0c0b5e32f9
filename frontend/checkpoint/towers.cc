#include "frontend/checkpoint/towers.h"

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "frontend/checkpoint/errors.h"

namespace gemcut {
namespace {

absl::Status ReadTowerConfig(const TowerSettings& settings, const ModelConfig& text, Checkpoint& tower) {
  const TowerFormat& format = tower.family->tower.value();
  TowerConfig own = {.output_size = text.hidden_size, .projector_epsilon = text.epsilon};
  own.processing.modality = format.modality;
  own.processing.scheme = format.scheme;
  own.processing.is_bidirectional =
      format.attention != nullptr && format.attention(settings) != ImageAttention::kCausal;
  tower.config = {.family = std::string(tower.family->name), .gain_offset = tower.family->gain_offset};
  format.read_config(settings, tower.config, own);
  tower.config.tower = std::move(own);
  for (const Settings& part :
       {settings.config, settings.own, settings.processor, settings.image_processor, settings.feature_extractor}) {
    RETURN_IF_ERROR(part.status());
  }
  return absl::OkStatus();
}

absl::Status AddTowerTensors(std::span<const TensorRecord> records, Checkpoint& tower) {
  for (const TensorRecord& record : records) {
    const std::string& source_name = record.tensor.source_name;
    const std::optional<std::string> key = TowerKey(source_name, tower.family->tower.value());
    if (!key) continue;
    if (record.tensor.encoding == nullptr) {
      if (key->ends_with("position_ids")) continue;  // Old versions of transformers saved this table.
      return Unsupported(tower.path, Cat("the type ", Quoted(record.type), " for ", Quoted(source_name)),
                         "use a checkpoint whose towers are in BF16, F16 or F32");
    }
    const TensorName name = TensorName::Parse(*key, "layers.");
    if (name.layer) RETURN_IF_ERROR(CheckLayerExists(tower.path, source_name, name, tower.config));
    RETURN_IF_ERROR(AddTensor(tower.path, *key, record.tensor, tower));
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> TowerKey(std::string_view source_name, const TowerFormat& format) {
  absl::string_view name(source_name.data(), source_name.size());
  absl::ConsumePrefix(&name, "model.");
  for (const auto& [prefix, replacement] : format.prefixes) {
    if (absl::ConsumePrefix(&name, prefix))
      return absl::StrCat(replacement, absl::StrReplaceAll(name, format.respellings));
  }
  return std::nullopt;
}

absl::Status AddTower(const Family& family, const TowerSettings& settings, const std::filesystem::path& path,
                      std::span<const TensorRecord> records, std::vector<std::shared_ptr<const MappedFile>> files,
                      Checkpoint& model) {
  const TowerFormat& format = family.tower.value();
  Checkpoint tower = {.path = path,
                      .name = Cat(model.name, "'s ", TowerName(format.modality), " tower"),
                      .family = &family,
                      .files = std::move(files)};
  RETURN_IF_ERROR(ReadTowerConfig(settings, model.config, tower));
  RETURN_IF_ERROR(AddTowerTensors(records, tower));
  tower.fingerprint = Fingerprint({}, tower);
  if (family.adjust_tensors != nullptr) RETURN_IF_ERROR(family.adjust_tensors(tower));
  model.towers.push_back(std::move(tower));
  if (format.attention != nullptr) model.config.soft_tokens = format.attention(settings);
  if (!model.config.soft_tokens) model.config.soft_tokens = ImageAttention::kCausal;
  return absl::OkStatus();
}

// The reason is stored in the artifact, which should not tell where it was compiled.
void NoteLostTower(const absl::Status& why, Checkpoint& model) {
  if (!model.why_no_towers.empty()) return;
  std::error_code ignored;
  std::filesystem::path place = std::filesystem::absolute(model.path, ignored).lexically_normal();
  if (!place.has_filename()) place = place.parent_path();
  model.why_no_towers = absl::StrReplaceAll(why.message(), {{(place.parent_path() / "").string(), ""}});
}

}  // namespace gemcut
