// Finds the safetensors files of a Hugging Face folder's model among whatever else is kept there.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kIndexFile = "model.safetensors.index.json";
inline constexpr const char* kSingleFile = "model.safetensors";
inline constexpr const char* kOnlyPickled =
    "has its weights only in pytorch_model.bin, a pickle, which gemcut does not read";
inline constexpr const char* kPickleRemedy = "save them as safetensors, or use a GGUF file";

// Whether the folder's model is read from params.json and consolidated.safetensors. Where a folder has both layouts,
// that of transformers is used.
bool IsMistralLayout(const std::filesystem::path& folder);

// Fails unless the folder has a config too. If the folder has another layout, the error names it.
absl::StatusOr<std::vector<std::filesystem::path>> FindWeights(const std::filesystem::path& folder);

// Whether the folder has at least part of a model in safetensors.
bool HasSafetensors(const std::filesystem::path& folder);

// Returns a file with one of the names in kAdapterFiles, or an empty path.
std::filesystem::path NamedAdapterIn(const std::filesystem::path& folder);

}  // namespace gemcut
