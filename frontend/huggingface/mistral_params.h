// The params.json of Mistral's own layout.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Returns the config.json that describes the same model, except for the order of each head's queries and keys.
absl::StatusOr<Settings> ReadMistralParams(const std::filesystem::path& path);

}  // namespace gemcut
