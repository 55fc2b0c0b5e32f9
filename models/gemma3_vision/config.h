// Reads SigLIP's vision transformer, which Gemma 3 and SmolVLM share.
#pragma once

#include "models/tower_configs.h"

namespace gemcut::models::gemma3_vision {

// The image processor must have been read, and have the class's default patch size.
void ReadSiglip(const Settings& own, TowerSizes sizes, ModelConfig& config, TowerConfig& tower);

// The starts of SigLIP's tensors' names, which come with and without "vision_tower." and "vision_model.".
Respellings SiglipPrefixes();

absl::Status AdjustSiglip(Checkpoint& tower);

}  // namespace gemcut::models::gemma3_vision
