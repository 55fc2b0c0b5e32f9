// The formats of quantized safetensors, and the layouts of weights that they share.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/settings.h"
#include "frontend/quantized/module.h"

namespace gemcut {

// Rewrites a module if it is quantized. Its tensors show that, so a config's list of exceptions goes unread.
using Rewrite = std::function<absl::Status(PackedModule&)>;

// Each takes the part of a config that describes the format. `model` must outlive the result.
absl::StatusOr<Rewrite> MobileQatFormat(const Settings& settings, const ModelConfig& model);
absl::StatusOr<Rewrite> TransformersFp8Format(const Settings& settings);
absl::StatusOr<Rewrite> CompressedTensorsFormat(const Settings& settings);
absl::StatusOr<Rewrite> ModelOptFormat(const Settings& settings);

// The weights that share a scale. Those at the matrix's far edges may be fewer.
struct ScaleBlock {
  int64_t rows = 128;
  int64_t columns = 128;

  bool operator==(const ScaleBlock&) const = default;
  static ScaleBlock Read(const Settings& settings, std::string_view key);
};

// E4M3 in "weight", with `scales` for the tensor, for each row or for one of these sizes of block.
absl::Status RewriteFp8(PackedModule& module, std::string_view scales, std::span<const ScaleBlock> blocks);

// Pairs of E2M1 in `codes`, with an E4M3 "weight_scale" for each 16, all times `tensor_scale`.
absl::Status RewriteNvfp4(PackedModule& module, std::string_view codes, float tensor_scale);

}  // namespace gemcut
