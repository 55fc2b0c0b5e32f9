// The bytes of a weight as kernels read them.
#pragma once

#include "absl/functional/function_ref.h"
#include "backends/weights/weight_source.h"
#include "ir/dialect/dialect.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut {

int64_t WeightSize(mlir::Value weight);

// Passes the weight's bytes to `consume` in order, a few megabytes at a time.
absl::Status StreamWeight(mlir::Value weight, const WeightSource& source, ThreadPool& pool,
                          absl::FunctionRef<absl::Status(Bytes)> consume);

// The pattern from which the runtime generates a random weight. A matrix gets the root mean square `rms`, and a vector
// keeps the values that `source` has.
std::vector<std::byte> RandomPattern(mlir::Value weight, float rms, const WeightSource& source);

}  // namespace gemcut
