// The tensors that a Hugging Face folder would hold, going by its config alone.
#pragma once

#include <optional>

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/family.h"
#include "frontend/huggingface/config.h"

namespace gemcut {

// The shapes of a layer's tensors, or of those outside the layers, by their roles.
ShapeTable ImpliedShapes(const Checkpoint& checkpoint, std::optional<int64_t> layer);

// Adds them with no bytes. `file` is config.json.
absl::Status AddImpliedTensors(const Settings& file, const HfConfig& config, Checkpoint& checkpoint);

}  // namespace gemcut
