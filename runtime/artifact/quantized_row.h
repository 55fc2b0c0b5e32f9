// The layout of quantized activations in a GPU's buffer, which shaders write and the tuner and `verify` read.
#pragma once

#include <cstdint>

#include "runtime/platform/arithmetic.h"

namespace gemcut {

// One head of one row: all its int8 codes, and then two words for each block of codes. The offsets are in bytes.
struct QuantizedRow {
  static constexpr int64_t kBlockCodes = 32;

  int64_t width;

  // An f32. In a tensor of i8 it is 0, or NaN if any element is.
  int64_t scale_at(int64_t block) const { return width + 8 * block; }
  // An i32 from PackHalfSums.
  int64_t half_sums_at(int64_t block) const { return scale_at(block) + 4; }
  int64_t bytes() const { return RoundUp(scale_at(width / kBlockCodes), 16); }

  // Takes the sums of a block's first 16 codes and of its last 16.
  static int32_t PackHalfSums(int32_t first, int32_t second) { return first + 65536 * second; }
};

}  // namespace gemcut
