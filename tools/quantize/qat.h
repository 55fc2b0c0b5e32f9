// Recognises float weights that quantization-aware training left on Q4_0's grid, where they lose nothing.
#pragma once

#include <set>

#include "backends/weights/weight_source.h"
#include "tools/quantize/sites.h"

namespace gemcut::quantize {

// The layers' matrices that are on the grid, judged by their first and last rows. Empty unless they are most weights.
std::set<std::string> QatMatrices(std::span<const Site> sites, const WeightSource& weights);

}  // namespace gemcut::quantize
