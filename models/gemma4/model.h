// The decoder layer that Gemma 4 shares with its assistant, and the parts of it that Gemma 3n has too.
#pragma once

#include <optional>

#include "frontend/builder/builder.h"

namespace gemcut::models::gemma4 {

Tensor PerLayerInputs(Tensor x, Tensor tokens, const Weights& w, const ModelConfig& c);
Tensor SelfAttention(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache);
Tensor PerLayerTerm(Tensor x, Tensor input, const Weights& w, const ModelConfig& c);

// `inputs` are the per-layer inputs, if the model has them.
Tensor Layer(Tensor x, std::optional<Tensor> inputs, const Weights& w, const ModelConfig& c, LayerCache cache);

}  // namespace gemcut::models::gemma4
