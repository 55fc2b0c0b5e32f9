// What the towers' families share in reading their configs and shaping their tensors.
#pragma once

#include <array>

#include "frontend/checkpoint/family.h"

namespace gemcut::models {

// Bounds on what a processor may ask for, far above any released model's.
inline constexpr int64_t kMostImageSide = 8192, kMostPatchSize = 64, kMostCellSize = 16, kMostPatches = 1 << 16;

inline constexpr int64_t kAudioRate = 16000;  // The only rate that the runtime resamples to.

// The defaults of a config class. A head size of 0 is the width over the heads, and no key then states it.
struct TowerSizes {
  int64_t hidden_size, feed_forward_size, layers, heads, head_dim = 0;
};

// Sets the width and the layers, whose scores are scaled by the head size's inverse root.
void ReadTowerLayers(const Settings& own, TowerSizes sizes, ModelConfig& config);

// The base of a tower's RoPE, which is never scaled.
double ReadGridRopeBase(const Settings& own, const ModelConfig& config, double usual);

// An image processor's defaults.
struct PixelDefaults {
  schema::Filter filter;
  bool normalizes = true;
  std::array<double, 3> mean = {0.5, 0.5, 0.5}, deviation = {0.5, 0.5, 0.5};
};

// Sets the filter, and how 8-bit values become floats.
schema::ImageProcessorT& ReadPixelSettings(const Settings& processor, const PixelDefaults& defaults,
                                           TowerConfig& tower);

// Gemma 4's resizing, to a budget of soft tokens, and its choice of mask.
schema::ImageProcessorT& ReadGemma4Images(const TowerSettings& settings, ModelConfig& config, TowerConfig& tower);
ImageAttention Gemma4ImageAttention(const TowerSettings& settings);
int32_t Gemma4PadId(const TowerSettings& settings);

// Makes a matrix of the convolution that embeds the patches.
void FlattenPatchConvolution(std::string_view key, Checkpoint& tower);

// Pads each layer's feed-forward with zeros to whole blocks, so that SigLIP's 4,304 columns can be quantized.
void PadFeedForwards(std::span<const std::string_view> widening, std::string_view narrowing, Checkpoint& tower);

}  // namespace gemcut::models
