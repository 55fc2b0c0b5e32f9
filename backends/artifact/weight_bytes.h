// The bytes of a weight as kernels read them.
#pragma once

#include "absl/functional/function_ref.h"
#include "backends/weights/weight_source.h"
#include "ir/dialect/dialect.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

int64_t WeightSize(mlir::Value weight);
int64_t MatrixSize(ir::MatrixType packed);

// The rows of one expert, or of a plain matrix, with their padding.
int64_t PaddedRows(ir::MatrixType packed);

// A matrix that a GPU repacks is followed by the exponent of each row of its planes, as an int8. To work them out at
// load would mean decoding every weight.
int64_t ExponentsSize(ir::MatrixType packed);

// Passes the weight's bytes to `consume` in order, a few megabytes at a time, and then any exponents.
absl::Status StreamWeight(mlir::Value weight, const WeightSource& source, ThreadPool& pool,
                          absl::FunctionRef<absl::Status(Bytes)> consume, bool with_exponents = false);

// The pattern from which the runtime generates a random weight. A matrix gets the root mean square `rms`, and a vector
// keeps the values that `source` has.
std::vector<std::byte> RandomPattern(mlir::Value weight, float rms, const WeightSource& source);

}  // namespace gemcut
