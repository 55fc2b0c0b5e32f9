// Evaluates the weight ops of a module, a slice at a time.
#pragma once

#include <string>
#include <vector>

#include "backends/weights/weight_source.h"
#include "mlir/IR/Value.h"

namespace gemcut {

// Text that is equal for two weights only if they have the same bytes.
std::string DerivationOf(mlir::Value weight);

// The name of the checkpoint's tensor that a weight comes from, or of a constant's module.
std::string SourceNameOf(mlir::Value weight);

std::vector<float> EvaluateVector(mlir::Value vector, const WeightSource& source);

// Rows of a matrix that is not packed, counted through all its experts, as its encoding stores them. They lie in the
// source or in `buffer`. May be called from several threads at once.
Bytes EvaluateRows(mlir::Value matrix, int64_t first, int64_t count, const WeightSource& source,
                   std::vector<std::byte>& buffer);

}  // namespace gemcut
