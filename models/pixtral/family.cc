#include "frontend/checkpoint/limits.h"
#include "models/tower_configs.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::models::pixtral {
namespace {

// The first half of the pairs turn with the row, at the even frequencies, and the others with the column, at the odd.
RopeConfig GridRope(double base, int64_t head_dim) {
  const std::vector<float> usual = RopeSpec{.base = base}.Frequencies(head_dim);
  RopeConfig rope;
  for (const size_t parity : {0, 1}) {
    for (size_t i = parity; i < usual.size(); i += 2) {
      rope.frequencies.push_back(usual[i]);
      rope.by_grid_row.push_back(parity == 0);
    }
  }
  return rope;
}

// Published processors have stale patch and merge sizes, so those come from config.json.
void ReadConfig(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower) {
  const Settings& own = settings.own;
  ReadTowerLayers(own, {.hidden_size = 1024, .feed_forward_size = 4096, .layers = 24, .heads = 16}, config);
  config.epsilon = 1e-5f;
  config.activation = ActivationNamed(own.Text("hidden_act").value_or("gelu"), own);
  const double base = ReadGridRopeBase(own, config, 1e4);
  for (LayerConfig& layer : config.layers) layer.rope = GridRope(base, layer.head_dim);
  tower.projector_activation =
      ActivationNamed(settings.config.Text("projector_hidden_act").value_or("gelu"), settings.config);
  if (const auto layers = settings.config.Integers("vision_feature_layer");
      !layers.empty() && layers != std::vector<int64_t>{-1}) {
    settings.config.Refuse("a vision_feature_layer other than the last");
  }
  schema::ImageProcessorT& image = ReadPixelSettings(settings.image_processor,
                                                     {.filter = schema::Filter::Bicubic,
                                                      .mean = {0.48145466, 0.4578275, 0.40821073},
                                                      .deviation = {0.26862954, 0.26130258, 0.27577711}},
                                                     tower);
  image.patch_size = own.Integer("patch_size", 1, kMostPatchSize).value_or(16);
  image.cell_size = settings.config.Integer("spatial_merge_size", 1, kMostCellSize).value_or(2);
  image.longest_edge = settings.image_processor.Under("size").Integer("longest_edge", 1, kMostImageSide).value_or(1024);
  const int64_t across = RoundUp(image.longest_edge, image.patch_size * image.cell_size) / image.patch_size;
  config.context_length = across * across;
  if (config.context_length > kMostPatches)
    settings.image_processor.Refuse(Cat("images of over ", kMostPatches, " patches"));
}

absl::Status AdjustTensors(Checkpoint& tower) {
  FlattenPatchConvolution("patch_conv.weight", tower);
  return absl::OkStatus();
}

}  // namespace

Family Describe() {
  Family family = {.name = "pixtral", .title = "Pixtral", .adjust_tensors = AdjustTensors};
  family.tower = {.scheme = schema::Scheme::Mistral3,
                  .model_types = {"mistral3"},
                  .prefixes = {{"vision_tower.vision_model.transformer.", ""},
                               {"vision_tower.vision_model.", ""},
                               {"vision_tower.transformer.", ""},
                               {"vision_tower.", ""},
                               {"multi_modal_projector.", ""}},
                  .respellings = {{".attention_norm.", ".input_layernorm."},
                                  {".attention.", ".self_attn."},
                                  {".ffn_norm.", ".post_attention_layernorm."},
                                  {".feed_forward.", ".mlp."}},
                  .read_config = ReadConfig};
  return family;
}

}  // namespace gemcut::models::pixtral
