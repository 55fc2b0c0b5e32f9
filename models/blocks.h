// The sublayers that several families share.
#pragma once

#include "frontend/builder/builder.h"

namespace gemcut::models {

// A linear whose outputs are [rows, heads, the layer's head size].
Tensor ProjectHeads(Tensor x, const Weights& w, int64_t heads, const LayerConfig& layer, Bias bias = Bias::kIfPresent);

// Whether each head of q and k is normalised before it is rotated.
enum class HeadNorm { kNone, kRms };

Tensor RotaryAttention(Tensor x, const Weights& w, const ModelConfig& c, LayerCache cache, HeadNorm head_norm);

using FeedForward = Tensor(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer);
FeedForward GatedFeedForward;

// The sum of the chosen experts' gated feed-forwards, each times its routing weight.
Tensor Experts(Tensor x, const Weights& w, const ModelConfig& c, const Routing& routing);

// Layers with a norm before each sublayer.
Tensor PreNormLayers(Tensor x, const Caches& step, const Weights& w, const ModelConfig& c,
                     HeadNorm head_norm = HeadNorm::kNone, FeedForward* feed_forward = GatedFeedForward);

// Layers with a norm both before and after each sublayer.
Tensor SandwichLayers(Tensor x, const Caches& step, const Weights& w, const ModelConfig& c, HeadNorm head_norm);

// A table's rows, times the square root of `unit`.
Tensor ScaledEmbedding(Tensor ids, const Weights& w, const ModelConfig& c, int64_t width, int64_t unit);

// A logit for each token of the vocabulary.
Tensor Head(Tensor x, const Weights& w, const ModelConfig& c);

// The final norm, the head and its soft cap.
Tensor Logits(Tensor x, const Weights& w, const ModelConfig& c);

// An encoder's last steps: one vector for each text.
Tensor TextEmbedding(Tensor x, const Weights& w, const ModelConfig& c);

}  // namespace gemcut::models
