// Bounds on what a checkpoint may declare, far above any released model's. Each is checked before allocating.
#pragma once

#include <cstdint>

namespace gemcut {

// Files.
inline constexpr int64_t kMaxGgufHeaderBytes = 256 << 20;
inline constexpr int64_t kMaxGgufKeys = 1 << 16;
inline constexpr int64_t kMaxGgufArrayLength = 1 << 24;
inline constexpr int64_t kMaxFiles = 1024;
inline constexpr int64_t kMaxTensors = 1 << 16;  // In one file.
inline constexpr int64_t kMaxFolderTensors = 1 << 18;
inline constexpr int64_t kMaxRank = 8;
inline constexpr int64_t kMaxTensorElements = int64_t{1} << 40;
inline constexpr int64_t kMaxTensorOffset = int64_t{1} << 48;

// Quantized safetensors.
inline constexpr int64_t kMaxStackNameBytes = 256;
inline constexpr int64_t kMaxQuantizationRules = 1024;
inline constexpr int64_t kMaxPatternBytes = 4096;
inline constexpr int64_t kMaxPatternSteps = 1 << 25;  // For all patterns and modules together.

// Models.
inline constexpr int64_t kMaxLayers = 1024;
inline constexpr int64_t kMaxHeads = 1024;
inline constexpr int64_t kMaxHeadDim = 4096;
inline constexpr int64_t kMaxExperts = 1024;
inline constexpr int64_t kMaxClusters = 1 << 16;       // In an assistant's vocabulary.
inline constexpr int64_t kMaxModules = 16;             // In sentence-transformers' modules.json.
inline constexpr int64_t kMaxGrowthPeriods = 1 << 14;  // In the context of a model whose queries grow.
inline constexpr int64_t kMaxWidth = 1 << 20;
inline constexpr int64_t kMaxVocabulary = 1 << 24;
inline constexpr int64_t kMaxContext = 1 << 24;  // Beyond this, an f32 cannot hold a position exactly.

}  // namespace gemcut
