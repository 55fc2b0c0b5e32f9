// The sublayers that several families share.
#pragma once

#include "frontend/builder/builder.h"

namespace gemcut::models {

// A linear whose outputs are [rows, heads, the layer's head size].
Tensor ProjectHeads(Tensor x, const Weights& w, int64_t heads, const LayerConfig& layer, Bias bias = Bias::kIfPresent);

// Whether each head of q and k is normalised before it is turned.
enum class HeadNorm { kNone, kRms };

Tensor RotaryAttention(Tensor x, const Weights& w, const ModelConfig& c, KvCache cache, HeadNorm head_norm);

using FeedForward = Tensor(Tensor x, const Weights& w, const ModelConfig& c, const LayerConfig& layer);
FeedForward GatedFeedForward;

// The sum of the chosen experts' gated feed-forwards, each times its share.
Tensor Experts(Tensor x, const Weights& w, const ModelConfig& c, const Routing& routing);

// Layers with a norm before each sublayer.
Tensor PreNormLayers(Tensor x, const Step& step, const Weights& w, const ModelConfig& c,
                     HeadNorm head_norm = HeadNorm::kNone, FeedForward* feed_forward = GatedFeedForward);

// A table's rows, times the square root of `unit`.
Tensor ScaledEmbedding(Tensor ids, const Weights& w, const ModelConfig& c, int64_t width, int64_t unit);

// A score for each token of the vocabulary.
Tensor Head(Tensor x, const Weights& w, const ModelConfig& c);

// The final norm, the head and its cap.
Tensor Logits(Tensor x, const Weights& w, const ModelConfig& c);

// An encoder's last steps: one vector for each text.
Tensor TextEmbedding(Tensor x, const Weights& w, const ModelConfig& c);

}  // namespace gemcut::models
