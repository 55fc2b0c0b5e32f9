// Measures a device's peak bandwidth and peak rates of multiply-adds.
#pragma once

#include "runtime/executor/executor.h"

namespace gemcut {

// Bytes and multiply-adds per second. 0 if unknown.
struct Ceilings {
  double bytes = 0;
  double float_products = 0, integer_products = 0;
  double matrix_products = 0;  // On a GPU's cooperative matrices, if it has any.
};

// `probes` is from built_in::OpenProbes. Takes about a second.
absl::StatusOr<Ceilings> MeasureCeilings(std::shared_ptr<const Artifact> probes, StepOptions options);

}  // namespace gemcut
