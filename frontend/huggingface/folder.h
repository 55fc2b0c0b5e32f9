// Reads a Hugging Face folder, which has config.json or params.json beside one safetensors file or several, into a
// Checkpoint.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/settings.h"

namespace gemcut {

// Reads config.json, or what Mistral's params.json amounts to.
absl::StatusOr<Settings> ReadFolderConfig(const std::filesystem::path& folder);

absl::StatusOr<Checkpoint> OpenHfFolder(const std::filesystem::path& folder, Families families, WeightValues values);

// As OpenTensors describes.
absl::StatusOr<Checkpoint> OpenHfTensors(const std::filesystem::path& folder);

}  // namespace gemcut
