// Applies a config's quantization to the tensors that it implies, for random weights.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Gives each quantized module the encoding and the scales that RewritePackedWeights would. `config` is config.json.
absl::Status PackImpliedTensors(const Settings& config, Checkpoint& checkpoint);

}  // namespace gemcut
