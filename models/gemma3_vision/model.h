// SigLIP's vision transformer, which Gemma 3 and SmolVLM share.
#pragma once

#include "frontend/builder/towers.h"

namespace gemcut::models::gemma3_vision {

// Gives a row for each patch.
Tensor Siglip(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t);

}  // namespace gemcut::models::gemma3_vision
