// Recognises float weights that quantization-aware training left on Q4_0's grid, where they lose nothing.
#pragma once

#include "backends/weights/weight_source.h"
#include "tools/quantize/sites.h"

namespace gemcut::quantize {

// Judges by the first and the last row.
bool IsOnQatGrid(const Matrix& matrix, const WeightSource& weights);

// Whether that holds for most of a module's weights, other than its token tables.
bool HasQatWeights(mlir::ModuleOp module, const WeightSource& weights);

}  // namespace gemcut::quantize
