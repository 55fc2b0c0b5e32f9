#include <algorithm>
#include <cmath>

#include "frontend/checkpoint/limits.h"
#include "frontend/checkpoint/tensor_views.h"
#include "models/gemma3_vision/config.h"
#include "models/tower_configs.h"

namespace gemcut::models::gemma3_vision {
namespace {

void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  const Settings& processor = settings.image_processor;
  schema::ImageProcessorT& image = ReadPixelSettings(processor, {.filter = schema::Filter::Bilinear}, tower);
  image.patch_size = 16;
  ReadSiglip(settings.own, {.hidden_size = 768, .feed_forward_size = 3072, .layers = 12, .heads = 12}, config, tower);
  for (const char* edge : {"height", "width"}) {
    if (const auto pixels = processor.Under("size").Integer(edge, 1, kMostImageSide); pixels && *pixels != image.side)
      processor.Reject(Cat("size has a ", edge, " of ", *pixels, ", but the tower's image_size is ", image.side));
  }
  const int64_t tokens = settings.config.Integer("mm_tokens_per_image", 1, kMostPatches).value_or(256);
  image.cell_size = image.side / image.patch_size / std::lround(std::sqrt(tokens));
  if (tower.cell_patches() * tokens != tower.positions) {
    settings.config.Reject(Cat(tower.positions, " patches do not pool into a square of ", tokens, " soft tokens"));
  }
  image.splits = processor.Flag("do_pan_and_scan").value_or(false);
  image.min_crop_size = processor.Integer("pan_and_scan_min_crop_size", 1, kMostImageSide).value_or(256);
  image.max_crops = processor.Integer("pan_and_scan_max_num_crops", 1, 64).value_or(4);
  image.min_crop_ratio = processor.Number("pan_and_scan_min_ratio_to_activate", 0, 1e6).value_or(1.2);
}

// The projection is stored as [in, out], and blocks cannot be transposed.
absl::Status AdjustTensors(Checkpoint& tower) {
  const std::vector<int64_t> shape = {tower.config.hidden_size, tower.config.tower.value().output_size};
  if (StoredTensor* weight = FindShaped(tower, "mm_input_projection.weight", shape)) {
    if (weight->encoding->quantized()) *weight = Dequantized(*weight);
    weight->transposed = true;
  }
  return AdjustSiglip(tower);
}

}  // namespace

Family Describe() {
  Family family = {.name = "gemma3_vision", .title = "Gemma 3", .gain_offset = 1, .adjust_tensors = AdjustTensors};
  Respellings prefixes = SiglipPrefixes();
  prefixes.emplace_back("multi_modal_projector.", "");
  family.tower = {.scheme = schema::Scheme::Gemma3,
                  .model_types = {"gemma3"},
                  .prefixes = prefixes,
                  .respellings = {{"mm_input_projection_weight", "mm_input_projection.weight"}},
                  .read_config = ReadConfig,
                  .attention = [](const TowerSettings& /*settings*/) { return ImageAttention::kAllLayers; }};
  return family;
}

}  // namespace gemcut::models::gemma3_vision
