// NVFP4 weights, which ModelOpt, compressed-tensors and MLX store alike under different names.

#include <algorithm>

#include "frontend/quantized/formats.h"

namespace gemcut {
namespace {

constexpr int64_t kGroup = 16;
constexpr int64_t kGroupBytes = kGroup / 2;
constexpr int64_t kGroupsInBlock = 4;

// 0x7F is E4M3's NaN, and all above it have the sign set.
bool AreUsable(Bytes scales) { return std::ranges::max(scales) < std::byte{0x7F}; }

}  // namespace

std::byte* InterleaveHalves(Bytes pairs, std::byte* stored) {
  constexpr std::byte kLow{0x0F};
  const size_t half = pairs.size() / 2;
  for (size_t j = 0; j < half; ++j) {
    const std::byte first = pairs[j];
    const std::byte second = pairs[half + j];
    *stored++ = (first & kLow) | second << 4;
    *stored++ = first >> 4 | (second & ~kLow);
  }
  return stored;
}

absl::Status PutNvfp4(PackedModule& module, const StoredTensor& codes, std::string_view scales_name, Bytes scales) {
  if (!AreUsable(scales)) return module.Reject(scales_name, "holds a scale that is negative or not finite");
  const int64_t groups = codes.shape.back() / kGroup;
  const auto assemble = [codes = codes.bytes, scales, groups](int64_t row, std::byte* stored) {
    for (int64_t group = row * groups; group < (row + 1) * groups; ++group) {
      if (group % kGroupsInBlock == 0) stored = std::copy_n(&scales[group], kGroupsInBlock, stored);
      stored = InterleaveHalves(codes.subspan(group * kGroupBytes, kGroupBytes), stored);
    }
  };
  return module.PutWeight("nvfp4", {.shape = codes.shape, .assemble = assemble});
}

absl::Status RewriteNvfp4(PackedModule& module, std::string_view codes_name, float tensor_scale) {
  ASSIGN_OR_RETURN(StoredTensor codes, module.TakeMatrix(codes_name, "U8"));
  ASSIGN_OR_RETURN(const StoredTensor scales, module.TakeMatrix("weight_scale", "F8_E4M3"));
  const int64_t rows = codes.shape[0];
  codes.shape[1] *= 2;
  if (scales.shape[0] != rows || scales.shape[1] * kGroup != codes.shape[1]) {
    return module.Misshapen(scales, Cat("one for each ", kGroup, " weights of [", rows, ", ", codes.shape[1], "]"));
  }
  RETURN_IF_ERROR(PutNvfp4(module, codes, "weight_scale", scales.bytes));
  module.PutScale(tensor_scale);
  return absl::OkStatus();
}

}  // namespace gemcut
