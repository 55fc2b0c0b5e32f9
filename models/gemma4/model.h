// The decoder layer that Gemma 4 shares with its assistant.
#pragma once

#include <optional>

#include "frontend/builder/builder.h"

namespace gemcut::models::gemma4 {

// `inputs` are the per-layer inputs, if the model has them.
Tensor Layer(Tensor x, std::optional<Tensor> inputs, const Weights& w, const ModelConfig& c, LayerCache cache);

}  // namespace gemcut::models::gemma4
