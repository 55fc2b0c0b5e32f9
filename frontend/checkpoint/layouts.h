// Finds a model's files among those that people keep with them, and names the layouts that gemcut cannot run.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// The GGUF file or the Hugging Face folder that `path` stands for. A safetensors file beside an adapter stands for
// itself, as naming it asks for the base.
absl::StatusOr<std::filesystem::path> ResolveCheckpoint(const std::filesystem::path& path);

// Of what ResolveCheckpoint gives. Nothing for a GGUF file.
std::optional<std::filesystem::path> HfFolderOf(const std::filesystem::path& resolved);

// The safetensors files of a Hugging Face folder's model. Fails unless it has a config.json too.
absl::StatusOr<std::vector<std::filesystem::path>> FindWeights(const std::filesystem::path& folder);

// Refuses what ResolveCheckpoint gives, if it is a folder that holds an adapter.
absl::Status CheckNoAdapter(const std::filesystem::path& resolved);

// `what` says where the adapter is, such as "holds a LoRA adapter".
absl::Status UnmergedAdapter(const std::filesystem::path& path, std::string_view what);

}  // namespace gemcut
