// Integer weights with a scale for each group along a row, as AWQ, GPTQ, MLX and compressed-tensors all have them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontend/quantized/module.h"

namespace gemcut {

// A weight is scale * (code - zero point), or scale * code + bias. With neither, the zero point is the middle code.
struct GroupedWeights {
  std::vector<int64_t> shape;  // [out, in] or [experts, out, in].
  int bits = 0;
  int64_t groups = 0;  // In a row.
  std::function<void(int64_t row, std::span<uint8_t> codes)> read_codes;
  Scales scales;
  bool scales_by_group = false;  // They are stored as [groups, out], and not as [out, groups].
  std::function<int(int64_t row, int64_t group)> zero_point;
  std::optional<Scales> biases;            // Laid out as the scales are.
  std::vector<int32_t> group_of_column;    // Empty if the groups are equal runs of columns.
  bool may_have_activation_order = false;  // By the config. It then holds for all experts, even one that is in order.
};

// Takes the I32 vector that gives each column's group, if the module has one.
absl::Status TakeGroupIndices(PackedModule& module, std::string_view parameter, GroupedWeights& weights);

// Gives the module its "weight", and any "input_order" and "weight_scale" that this needs.
absl::Status PutGrouped(PackedModule& module, GroupedWeights weights);

enum class Centring { kSymmetric, kZeroPoints, kBiases };

// The name of the encoding that holds such weights, or "" if none does. `run` is a number of columns such that every
// aligned run of them lies in one group.
std::string GroupedEncoding(int bits, Centring centring, int64_t run, const Encoding& scale_type);

}  // namespace gemcut
