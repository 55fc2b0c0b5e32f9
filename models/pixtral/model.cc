// Pixtral's vision tower, in Mistral Small 3 and Ministral 3: Llama's layers with RoPE in two dimensions, then a
// merger of neighbouring patches and a two-layer projector.
#include "frontend/builder/towers.h"
#include "models/blocks.h"

namespace gemcut::models::pixtral {
namespace {

// The matrix takes a cell's values channel by channel.
Tensor MergePatches(Tensor cells, const Weights& w, int64_t patches, int64_t width) {
  std::vector<float> order;
  for (int64_t i = 0; i < patches * width; ++i) {
    const int64_t patch = i % patches, channel = i / patches;
    order.push_back(static_cast<float>(patch * width + channel));
  }
  return Linear(Permute(MergeHeads(cells), order), w, width);
}

Tensor Forward(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const Tensor patches = Linear(step.Features(t.patch_values()), w / "patch_conv", c.hidden_size);
  const Tensor x = PreNormLayers(RmsNorm(patches, w / "ln_pre", c), step, w, c);
  const Tensor cells = step.Neighbours(RmsNorm(x, w / "norm", {.epsilon = t.projector_epsilon}), t.cell_patches());
  const Tensor merged = MergePatches(cells, w / "patch_merger.merging_layer", t.cell_patches(), c.hidden_size);
  const Tensor hidden = Activate(Linear(merged, w / "linear_1", t.output_size), t.projector_activation);
  return Linear(hidden, w / "linear_2", t.output_size);
}

}  // namespace

std::vector<TowerStage> Stages() { return {{"vision", Forward}}; }

}  // namespace gemcut::models::pixtral
