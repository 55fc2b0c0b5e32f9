// Gemma 4 12B has no conformer: each frame of samples is embedded on its own.
#include "frontend/builder/towers.h"

namespace gemcut::models::gemma4_unified_audio {
namespace {

Tensor Forward(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  return Linear(Normalize(step.Features(c.hidden_size), c), w / "embedding_projection", t.output_size);
}

}  // namespace

std::vector<TowerStage> Stages() { return {{"audio", Forward}}; }

}  // namespace gemcut::models::gemma4_unified_audio
