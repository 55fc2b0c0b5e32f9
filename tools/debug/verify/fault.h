// The first thing that a check finds wrong.
#pragma once

#include <nlohmann/json.hpp>

#include "backends/reference/interpreter.h"
#include "runtime/artifact/artifact.h"
#include "runtime/executor/model.h"
#include "tools/debug/verify/difference/difference.h"

namespace gemcut::verify {

// The JSON that docs/debugging.md describes. It is null if there is no fault.
using Fault = nlohmann::json;

// A step: rows of one sequence through an entry point.
struct Step {
  std::string entry;
  Batch batch;
};

// Converts a value of the step to rows of floats. A cache's row has the heads of a key, and then those of its value.
Tensor RowsOf(const reference::Datum& datum, mlir::Type type, const Step& step);

// Starts a fault with the entry point, position, op and layer of a row of `value`, whose name is `name`.
Fault FaultAt(const std::string& kind, const Step& step, mlir::Value value, const std::string& name, int64_t row);

// Adds the error of the row, and its worst element.
void AddDifference(Fault& fault, const Tensor& actual, const Tensor& expected, int64_t row, double limit);

// The fault of an artifact whose weights are damaged, if they are.
absl::StatusOr<Fault> FaultInWeights(const Artifact& artifact);

// Names the device in a report.
std::string DeviceLabel(const Placement& placement);

// JSON has no infinity and no NaN, so those become text.
nlohmann::json Number(double value);

}  // namespace gemcut::verify
