// The safetensors container, and the index that spreads a model over several.
#pragma once

#include <filesystem>
#include <vector>

#include "frontend/checkpoint/tensor_table.h"

namespace gemcut {

// The records' bytes lie in `file`, which holds the contents of `path`.
absl::StatusOr<std::vector<TensorRecord>> ReadSafetensors(const std::filesystem::path& path, Bytes file);

// The files that an index names, each once, all in the index's own folder.
absl::StatusOr<std::vector<std::filesystem::path>> ReadShardIndex(const std::filesystem::path& path);

}  // namespace gemcut
