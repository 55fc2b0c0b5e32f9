// Measures what the model loses by the rounding of each matrix, by adding noise like that rounding's to its outputs.
#pragma once

#include "tools/quantize/calibration.h"
#include "tools/quantize/maths/allocation.h"

namespace gemcut::quantize {

// One for each of `matrices`. Like matrices of neighbouring layers are measured together, so the work grows with the
// model's depth and not with its square.
absl::StatusOr<std::vector<Demand>> MeasureDemands(const Calibration& calibration, std::span<const Matrix> matrices,
                                                   const OutputErrors& errors, std::span<const Sequence> text);

}  // namespace gemcut::quantize
