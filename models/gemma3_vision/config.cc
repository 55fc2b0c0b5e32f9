#include "models/gemma3_vision/config.h"

namespace gemcut::models::gemma3_vision {

void ReadSiglip(const Settings& own, TowerSizes sizes, ModelConfig& config, TowerConfig& tower) {
  ReadTowerLayers(own, sizes, config);
  config.epsilon = static_cast<float>(own.Number("layer_norm_eps", 0, 1).value_or(1e-6));
  config.activation = ActivationNamed(own.Text("hidden_act").value_or("gelu_pytorch_tanh"), own);
  schema::ImageProcessorT& image = *tower.processing.image;
  image.side = own.Integer("image_size", 1, kMostImageSide).value_or(224);
  image.patch_size = own.Integer("patch_size", 1, kMostPatchSize).value_or(image.patch_size);
  const int64_t across = image.side / image.patch_size;
  tower.positions = config.context_length = across * across;
  if (image.side % image.patch_size != 0 || tower.positions > kMostPatches) {
    own.Refuse(Cat("images of ", image.side, " pixels in patches of ", image.patch_size));
  }
}

Respellings SiglipPrefixes() {
  return {{"vision_tower.vision_model.embeddings.", ""},
          {"vision_tower.vision_model.encoder.", ""},
          {"vision_tower.vision_model.post_layernorm.", "post_layernorm."},
          {"vision_tower.embeddings.", ""},
          {"vision_tower.encoder.", ""},
          {"vision_tower.post_layernorm.", "post_layernorm."},
          {"vision_model.embeddings.", ""},
          {"vision_model.encoder.", ""},
          {"vision_model.post_layernorm.", "post_layernorm."}};
}

absl::Status AdjustSiglip(Checkpoint& tower) {
  FlattenPatchConvolution("patch_embedding.weight", tower);
  PadFeedForwards(std::to_array<std::string_view>({"mlp.fc1"}), "mlp.fc2", tower);
  return absl::OkStatus();
}

}  // namespace gemcut::models::gemma3_vision
