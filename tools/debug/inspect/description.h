// All that `gemcut inspect --json` says of a model.
#pragma once

#include <nlohmann/json.hpp>

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/artifact/manifest_generated.h"

namespace gemcut::inspect {

// Memory is estimated for a context of `context_size` tokens. 0 asks for the default.
nlohmann::json Describe(const Checkpoint& checkpoint, int64_t context_size);
nlohmann::json Describe(const schema::Manifest& manifest, int64_t context_size);

// Whatever bytes a checkpoint's names hold, this is valid JSON in ASCII, with no control characters.
std::string ToText(const nlohmann::json& json, int indent = -1);

}  // namespace gemcut::inspect
