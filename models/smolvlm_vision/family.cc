#include "frontend/checkpoint/limits.h"
#include "models/gemma3_vision/config.h"
#include "models/tower_configs.h"

namespace gemcut::models::smolvlm_vision {
namespace {

void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  const Settings& processor = settings.image_processor;
  schema::ImageProcessorT& image = ReadPixelSettings(processor, {.filter = schema::Filter::Lanczos}, tower);
  image.patch_size = 32;
  gemma3_vision::ReadSiglip(settings.own, {.hidden_size = 1152, .feed_forward_size = 3072, .layers = 12, .heads = 16},
                            config, tower);
  image.cell_size = settings.config.Integer("scale_factor", 1, kMostCellSize).value_or(2);
  image.longest_edge = processor.Under("size").Integer("longest_edge", 2, kMostImageSide).value_or(1456);
  image.splits = processor.Flag("do_image_splitting").value_or(true);
  if (image.side / image.patch_size % image.cell_size != 0) {
    settings.config.Reject(Cat("a scale_factor of ", image.cell_size, " does not divide a tile's patches"));
  }
  if (processor.Under("max_image_size").Integer("longest_edge", 1, kMostImageSide).value_or(364) != image.side) {
    processor.Refuse("tiles of another size than the tower's images");
  }
}

}  // namespace

Family Describe() {
  Family family = {.name = "smolvlm_vision", .title = "SmolVLM", .adjust_tensors = gemma3_vision::AdjustSiglip};
  Respellings prefixes = gemma3_vision::SiglipPrefixes();
  prefixes.emplace_back("connector.", "");
  family.tower = {.scheme = schema::Scheme::Idefics3,
                  .model_types = {"idefics3", "smolvlm"},
                  .prefixes = prefixes,
                  .read_config = ReadConfig};
  return family;
}

}  // namespace gemcut::models::smolvlm_vision
