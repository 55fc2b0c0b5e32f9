// NVFP4 weights, which ModelOpt and compressed-tensors store alike under different names.

#include <algorithm>

#include "frontend/quantized/formats.h"

namespace gemcut {
namespace {

constexpr int64_t kGroup = 16;
constexpr int64_t kGroupBytes = kGroup / 2;
constexpr int64_t kGroupsInBlock = 4;

// In the file, neighbours share a byte. In ggml's block, byte j holds codes j and j + 8.
void InterleaveHalves(const std::byte* pairs, std::byte* stored) {
  constexpr std::byte kLow{0x0F};
  for (int64_t j = 0; j < kGroupBytes / 2; ++j) {
    const std::byte first = pairs[j];
    const std::byte second = pairs[kGroupBytes / 2 + j];
    stored[2 * j] = (first & kLow) | second << 4;
    stored[2 * j + 1] = first >> 4 | (second & ~kLow);
  }
}

// 0x7F is E4M3's NaN, and all above it have the sign set.
bool AreUsable(Bytes scales) { return std::ranges::max(scales) < std::byte{0x7F}; }

}  // namespace

absl::Status RewriteNvfp4(PackedModule& module, std::string_view codes_name, float tensor_scale) {
  ASSIGN_OR_RETURN(const StoredTensor codes, module.TakeMatrix(codes_name, "U8"));
  ASSIGN_OR_RETURN(const StoredTensor scales, module.TakeMatrix("weight_scale", "F8_E4M3"));
  const int64_t rows = codes.shape[0];
  const int64_t groups = scales.shape[1];
  if (scales.shape[0] != rows || groups * kGroupBytes != codes.shape[1]) {
    return module.Misshapen(scales, Cat("one for each ", kGroup, " weights of [", rows, ", ", 2 * codes.shape[1], "]"));
  }
  if (!AreUsable(scales.bytes)) return module.Reject("weight_scale", "holds a scale that is negative or not finite");
  const auto assemble = [codes = codes.bytes, scales = scales.bytes, groups](int64_t row, std::byte* stored) {
    for (int64_t group = row * groups; group < (row + 1) * groups; ++group, stored += kGroupBytes) {
      if (group % kGroupsInBlock == 0) stored = std::copy_n(&scales[group], kGroupsInBlock, stored);
      InterleaveHalves(&codes[group * kGroupBytes], stored);
    }
  };
  RETURN_IF_ERROR(module.PutWeight("nvfp4", {.shape = {rows, groups * kGroup}, .assemble = assemble}));
  module.PutScale(tensor_scale);
  return absl::OkStatus();
}

}  // namespace gemcut
