// The tensors that a Hugging Face folder would hold, going by its config alone.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/huggingface/config.h"

namespace gemcut {

// Adds them with no bytes. `file` is config.json.
absl::Status AddImpliedTensors(const Settings& file, const HfConfig& config, Checkpoint& checkpoint);

}  // namespace gemcut
