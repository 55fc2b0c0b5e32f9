// Finds the 4-bit grid that quantization-aware training left in a block of BF16 weights.
#pragma once

#include <optional>
#include <span>

namespace gemcut::blocks {

// A scale such that each weight is that scale times a level from -8 to 7, rounded to BF16, if there is one. `extreme`
// is a weight of the largest magnitude, and gets a negative level.
std::optional<float> FindGridScale(std::span<const float> weights, float extreme);

}  // namespace gemcut::blocks
