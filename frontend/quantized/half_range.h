// Brings scales and biases of any float type into the range of f16, so that one set of encodings serves them all.
#pragma once

#include <optional>

#include "frontend/quantized/module.h"

namespace gemcut {

// Returns a power of two, which is 1 if possible. Divided by it, the weights that codes of this width give are within
// f16's range. The scales and biases then keep 11 bits, unless 2^27 times smaller than the largest weight.
float FactorForHalves(const Scales& scales, const std::optional<Scales>& biases, int bits);

}  // namespace gemcut
