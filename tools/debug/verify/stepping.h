// Runs a step on the device one dispatch at a time, on its own values, and reads what each dispatch writes.
#pragma once

#include "runtime/executor/executor.h"
#include "tools/debug/verify/fault.h"

namespace gemcut::verify {

struct Written {
  const schema::Dispatch* dispatch;
  std::string name;
  mlir::Type type;
  Tensor rows;  // For a cache, the keys and values of the step's rows.
};

struct Stepped {
  // In order. It lacks attention's scores and splits, of which parts are undefined, and all values of an old artifact.
  std::vector<Written> values;
  std::vector<float> output;  // The first one's.
};

// The batch wants one row. With `only_caches`, it reads no buffer.
absl::StatusOr<Stepped> RunOneByOne(Executor& executor, const schema::EntryPoint& entry, const Batch& batch,
                                    mlir::MLIRContext& context, bool only_caches = false);

// `output` is what the device has just given for the whole step. Running the dispatches one at a time must give the
// same.
absl::StatusOr<Fault> FaultInBarriers(Executor& executor, const schema::EntryPoint& entry, const Batch& batch,
                                      std::span<const float> output, mlir::MLIRContext& context);

}  // namespace gemcut::verify
