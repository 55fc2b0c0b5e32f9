// Reads a Hugging Face folder, which has config.json beside one safetensors file or several, into a Checkpoint.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/family.h"

namespace gemcut {

absl::StatusOr<Checkpoint> OpenHfFolder(const std::filesystem::path& folder, Families families, WeightValues values);

}  // namespace gemcut
