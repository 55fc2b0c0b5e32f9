// The sublayers that the Llama and Gemma families share.
#pragma once

#include "frontend/builder/builder.h"

namespace gemcut::models {

// Whether each head of q and k is normalised before it is turned.
enum class HeadNorm { kNone, kRms };

Tensor RotaryAttention(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache, HeadNorm head_norm);
Tensor GatedFeedForward(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer);

// One layer with a norm before each sublayer.
Tensor PreNormLayer(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache);

// The final norm and the vocabulary head.
Tensor Logits(Tensor x, const Weights& w, const ModelConfig& c);

}  // namespace gemcut::models
