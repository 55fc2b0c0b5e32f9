#include "ir/encodings/grid.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace gemcut::blocks {
namespace {

// The bits of an f32 that a BF16 lacks, and half a BF16's last place.
constexpr uint32_t kLowBits = 0xFFFF;
constexpr uint32_t kHalfStep = 0x8000;

// The positive scales that some weights allow.
struct Range {
  float low, high;

  static Range Of(float magnitude, float level) {
    const auto bits = std::bit_cast<uint32_t>(magnitude);
    return {std::bit_cast<float>(bits - kHalfStep) / level, std::bit_cast<float>(bits + kHalfStep) / level};
  }

  // Rounding hides the exact scale. Training in BF16 leaves a BF16 scale, and otherwise the middle is never far off.
  float Likeliest() const {
    const float middle = (low + high) / 2;
    const auto rounded = std::bit_cast<float>((std::bit_cast<uint32_t>(middle) + kHalfStep) & ~kLowBits);
    return low <= rounded && rounded <= high ? rounded : middle;
  }
};

// Rules out nearly every ordinary block, in a loop that vectorizes.
bool HasWeightBelowFirstLevel(std::span<const float, 32> weights, float largest) {
  const float least = largest / 8.125f;
  int count = 0;
  for (const float weight : weights)
    count += static_cast<int>(std::abs(weight) < least) - static_cast<int>(weight == 0);
  return count != 0;
}

std::optional<Range> FitGrid(std::span<const float> weights, float largest, int largest_level) {
  const float inverse = largest_level / largest;
  Range range = Range::Of(largest, largest_level);
  for (const float weight : weights) {
    if (weight == 0) continue;
    const float steps = std::max(1.0f, std::abs(weight) * inverse + 0.5f);
    const auto level = static_cast<int>(steps);
    const Range allowed = Range::Of(std::abs(weight), level);
    range = {std::max(range.low, allowed.low), std::min(range.high, allowed.high)};
    if (range.low > range.high || (std::bit_cast<uint32_t>(weight) & kLowBits) != 0) return std::nullopt;
  }
  return range;
}

}  // namespace

std::optional<float> FindGridScale(std::span<const float, 32> weights, float largest) {
  if (!std::isfinite(largest) || largest < 0x1p-24f) return std::nullopt;  // No f16 scale could serve.
  if (HasWeightBelowFirstLevel(weights, largest)) return std::nullopt;
  // A grid that ends at 1, 2 or 3 is part of one that ends at 4 or 6.
  for (const int level : {8, 4, 7, 6, 5}) {
    const std::optional<Range> range = FitGrid(weights, largest, level);
    if (!range) continue;
    const float extreme = *std::ranges::find(weights, largest, [](float weight) { return std::abs(weight); });
    const float scale = std::copysign(range->Likeliest(), -extreme);
    if (std::ranges::all_of(weights, [=](float weight) { return weight / scale < 7.5f; })) return scale;
  }
  return std::nullopt;
}

}  // namespace gemcut::blocks
