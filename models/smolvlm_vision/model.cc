// SmolVLM's vision tower, as in Idefics3: SigLIP, then a pixel shuffle and a projection.
#include "models/gemma3_vision/model.h"

namespace gemcut::models::smolvlm_vision {
namespace {

Tensor Forward(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const Tensor cells = step.Neighbours(gemma3_vision::Siglip(step, w, c, t), t.cell_patches());
  return Linear(MergeHeads(cells), w / "modality_projection.proj", t.output_size);
}

}  // namespace

std::vector<TowerStage> Stages() { return {{"vision", Forward}}; }

}  // namespace gemcut::models::smolvlm_vision
