// Decides which GGUF file or Hugging Face folder a user's path means.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/platform/status.h"

namespace gemcut {

// Returns the GGUF file or the Hugging Face folder that `path` means. A safetensors file beside an adapter is returned
// as it is, because naming it asks for the base model.
absl::StatusOr<std::filesystem::path> ResolveCheckpoint(const std::filesystem::path& path);

// Returns the folder of a path from ResolveCheckpoint, or nothing if that is a GGUF file.
std::optional<std::filesystem::path> HfFolderOf(const std::filesystem::path& resolved);

// Refuses a path from ResolveCheckpoint if it is a folder that holds an adapter.
absl::Status CheckNoAdapter(const std::filesystem::path& resolved);

}  // namespace gemcut
