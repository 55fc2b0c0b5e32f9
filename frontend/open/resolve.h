// Decides which GGUF file or Hugging Face folder a user's path means.
#pragma once

#include <filesystem>
#include <optional>

#include "runtime/platform/status.h"

namespace gemcut {

// The GGUF file or the Hugging Face folder that `path` stands for. A safetensors file beside an adapter stands for
// itself, as naming it asks for the base.
absl::StatusOr<std::filesystem::path> ResolveCheckpoint(const std::filesystem::path& path);

// Of what ResolveCheckpoint gives. Nothing for a GGUF file.
std::optional<std::filesystem::path> HfFolderOf(const std::filesystem::path& resolved);

// Refuses what ResolveCheckpoint gives, if it is a folder that holds an adapter.
absl::Status CheckNoAdapter(const std::filesystem::path& resolved);

}  // namespace gemcut
