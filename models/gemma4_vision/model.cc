// Gemma 4's vision tower: the text model's layers with RoPE in two dimensions, then the mean of each cell of patches.
#include <cmath>

#include "frontend/builder/towers.h"
#include "models/gemma4/model.h"

namespace gemcut::models::gemma4_vision {
namespace {

Tensor EmbedPatches(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  const Tensor column = Embed(step.GridX(), w / "columns", t.positions, c.hidden_size);
  const Tensor row = Embed(step.GridY(), w / "rows", t.positions, c.hidden_size);
  const Tensor places = column + row;
  return Linear(step.Features(t.patch_values()), w / "input_proj", c.hidden_size) + places;
}

Tensor Forward(const TowerStep& step, const Weights& w, const ModelConfig& c, const TowerConfig& t) {
  Tensor x = EmbedPatches(step, w / "patch_embedder", c, t);
  for (int64_t i = 0; i < std::ssize(c.layers); ++i) x = gemma4::Layer(x, {}, w.Layer("layers", i), c, step.cache(i));
  const float scale = std::sqrt(static_cast<float>(c.hidden_size)) / static_cast<float>(t.cell_patches());
  x = SumHeads(step.Neighbours(x, t.cell_patches())) * scale;
  if (t.standardizes) {
    x = x - Parameter(w / "std_bias", c.hidden_size);
    x = x * Parameter(w / "std_scale", c.hidden_size);
  }
  return Linear(Normalize(x, c), w / "embedding_projection", t.output_size);
}

}  // namespace

std::vector<TowerStage> Stages() { return {{"vision", Forward}}; }

}  // namespace gemcut::models::gemma4_vision
