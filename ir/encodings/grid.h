// Finds the 4-bit grid that quantization-aware training left in a block of BF16 weights.
#pragma once

#include <optional>
#include <span>

namespace gemcut::blocks {

// A scale such that each weight is that scale times a level from -8 to 7, rounded to BF16, if there is one. `largest`
// is the largest of their magnitudes. The first weight that has it gets a negative level.
std::optional<float> FindGridScale(std::span<const float, 32> weights, float largest);

}  // namespace gemcut::blocks
