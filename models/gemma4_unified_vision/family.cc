#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"
#include "models/tower_configs.h"

namespace gemcut::models::gemma4_unified_vision {
namespace {

void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  schema::ImageProcessorT& image = ReadGemma4Images(settings, config, tower);
  image.patch_size *= std::exchange(image.cell_size, 1);
  config.hidden_size = settings.own.Integer("mm_embed_dim", 1, kMaxWidth).value_or(3840);
  config.context_length = image.max_soft_tokens;
  config.epsilon = 1e-5f;  // PyTorch's default for a layer norm.
  tower.positions = settings.own.Integer("mm_posemb_size", 1, kMaxWidth).value_or(1120);
  if (tower.positions < image.max_soft_tokens) settings.own.Reject("mm_posemb_size is too small for the longest image");
}

absl::Status AdjustTensors(Checkpoint& tower) {
  const std::vector<int64_t> shape = {tower.config.tower.value().positions, tower.config.hidden_size};
  if (const StoredTensor* table = FindShaped(tower, "pos_embedding", {shape[0], 2, shape[1]})) {
    tower.tensors["columns.weight"] = JoinedRows(Slice(*table, 1, 0, 1), shape);
    tower.tensors["rows.weight"] = JoinedRows(Slice(*table, 1, 1, 1), shape);
    tower.tensors.erase("pos_embedding");
  }
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "gemma4_unified_vision", .title = "Gemma 4", .adjust_tensors = AdjustTensors};
  family.tower = {
      .scheme = schema::Scheme::Gemma4Image,
      .model_types = {"gemma4_unified"},
      .prefixes = {{"vision_embedder.", ""}, {"embed_vision.multimodal_embedder.", ""}, {"embed_vision.", ""}},
      .read_config = ReadConfig,
      .attention = Gemma4ImageAttention};
  return family;
}

}  // namespace gemcut::models::gemma4_unified_vision
