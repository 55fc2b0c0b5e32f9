// The bytes of a weight as CPU kernels read them.
#pragma once

#include "absl/functional/function_ref.h"
#include "backends/weight_source.h"
#include "mlir/IR/Value.h"
#include "runtime/platform/thread_pool.h"

namespace gemcut::cpu {

int64_t WeightSize(mlir::Value weight);

// Hands them to `consume` in order, a few megabytes at a time.
absl::Status StreamWeight(mlir::Value weight, const WeightSource& source, ThreadPool& pool,
                          absl::FunctionRef<absl::Status(Bytes)> consume);

}  // namespace gemcut::cpu
