// Reads back the weights that calibration made, which only the artifact holds.
#pragma once

#include "backends/weights/weight_source.h"
#include "runtime/artifact/artifact.h"
#include "tools/quantize/sites.h"

namespace gemcut::verify {

quantize::Choices ChoicesOf(const schema::Target& target);

// A source of the checkpoint's weights, and of the calibrated ones that `module` declares.
absl::StatusOr<WeightSource> WithCalibratedWeights(mlir::ModuleOp module, const Artifact& artifact,
                                                   const schema::Target& target, WeightSource checkpoint);

}  // namespace gemcut::verify
