// The formats of quantized safetensors, and the layouts of weights that they share.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "frontend/checkpoint/config.h"
#include "frontend/checkpoint/settings.h"
#include "frontend/quantized/module.h"
#include "frontend/quantized/weights.h"

namespace gemcut {

// Rewrites a module if its tensors show that it is quantized, so a config's list of exceptions is not needed.
using Rewrite = std::function<absl::Status(PackedModule&)>;

// Each takes the part of a config that describes the format. `model` must outlive the result.
absl::StatusOr<Rewrite> MobileQatFormat(const Settings& settings, const ModelConfig& model);
absl::StatusOr<Rewrite> TransformersFp8Format(const Settings& settings);
absl::StatusOr<Rewrite> CompressedTensorsFormat(const Settings& settings);
absl::StatusOr<Rewrite> ModelOptFormat(const Settings& settings);
absl::StatusOr<Rewrite> AwqFormat(const Settings& settings);
absl::StatusOr<Rewrite> GptqFormat(const Settings& settings);
absl::StatusOr<Rewrite> MlxFormat(const Settings& settings, InputsOf inputs_of);

// Refuses what GPTQModel can add to either AWQ or GPTQ.
absl::Status CheckGptqModelExtras(const Settings& settings);

// The size of a block of weights that share a scale. Blocks at the matrix's far edges may be smaller.
struct ScaleBlock {
  int64_t rows = 128;
  int64_t columns = 128;

  bool operator==(const ScaleBlock&) const = default;
  static ScaleBlock Read(const Settings& settings, std::string_view key);
};

// Reads E4M3 codes from "weight". `scales` has one scale for the tensor, for each row, or for each block of one of
// these sizes.
absl::Status RewriteFp8(PackedModule& module, std::string_view scales, std::span<const ScaleBlock> blocks);

// Reads pairs of E2M1 codes from `codes`, with an E4M3 "weight_scale" for each 16, all multiplied by `tensor_scale`.
absl::Status RewriteNvfp4(PackedModule& module, std::string_view codes, float tensor_scale);
// The same without a factor, for `codes` that have their logical shape.
absl::Status PutNvfp4(PackedModule& module, const StoredTensor& codes, std::string_view scales_name, Bytes scales);

// In `pairs`, neighbouring 4-bit codes share a byte. In ggml's blocks, byte j holds code j of each half.
std::byte* InterleaveHalves(Bytes pairs, std::byte* stored);

}  // namespace gemcut
