// The arithmetic of the dialect's pointwise ops, for every backend.
#pragma once

#include "backends/kernel/expression.h"

namespace gemcut::kernel {

// `x` has an element, or a vector of them, for each operand.
Val PointwiseValue(mlir::Operation* op, const Vals& x);

}  // namespace gemcut::kernel
