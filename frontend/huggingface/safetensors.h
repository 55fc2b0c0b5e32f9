// The safetensors container, and the index that spreads a model over several.
#pragma once

#include <filesystem>
#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// Maps the file, adds it to checkpoint.files, and returns records that point into it.
absl::StatusOr<std::vector<TensorRecord>> OpenSafetensors(const std::filesystem::path& path, Checkpoint& checkpoint);

// Whether a name that one file gives for another stays within their folder.
bool IsPlainFileName(const std::string& name);

// The files that an index names, each once, all in the index's own folder.
absl::StatusOr<std::vector<std::filesystem::path>> ReadShardIndex(const std::filesystem::path& path);

}  // namespace gemcut
