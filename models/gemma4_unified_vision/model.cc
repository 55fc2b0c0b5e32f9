// Gemma 4 12B has no vision transformer: each cell of pixels is embedded on its own.
#include "frontend/builder/towers.h"

namespace gemcut::models::gemma4_unified_vision {
namespace {

Tensor Forward(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const Tensor pixels = LayerNorm(step.Features(t.patch_values()), w / "patch_ln1", c);
  const Tensor x = LayerNorm(Linear(pixels, w / "patch_dense", c.hidden_size, Bias::kRequired), w / "patch_ln2", c);
  const Tensor column = Embed(step.GridX(), w / "columns", t.positions, c.hidden_size);
  const Tensor row = Embed(step.GridY(), w / "rows", t.positions, c.hidden_size);
  const Tensor placed = LayerNorm(x + (column + row), w / "pos_norm", c);
  return Linear(Normalize(placed, {.epsilon = t.projector_epsilon}), w / "embedding_projection", t.output_size);
}

}  // namespace

std::vector<TowerStage> Stages() { return {{"vision", Forward}}; }

}  // namespace gemcut::models::gemma4_unified_vision
