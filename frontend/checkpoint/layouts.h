// Finds a model's files among those that people keep with them, and names the layouts that gemcut cannot run.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// The GGUF file or the Hugging Face folder that `path` stands for.
absl::StatusOr<std::filesystem::path> ResolveCheckpoint(const std::filesystem::path& path);

// The safetensors files of a Hugging Face folder's model. Fails unless it has a config.json too.
absl::StatusOr<std::vector<std::filesystem::path>> FindWeights(const std::filesystem::path& folder);

// Refuses a folder in which transformers would find an adapter, and apply it.
absl::Status CheckNoAdapter(const std::filesystem::path& folder, bool has_base);

// `what` says where the adapter is, such as "holds a LoRA adapter".
absl::Status UnmergedAdapter(const std::filesystem::path& path, std::string_view what);

}  // namespace gemcut
