// Refuses a checkpoint that cannot run while its weights are still to be downloaded.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "frontend/checkpoint/family.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

// Checks a Hugging Face folder's config files.
absl::Status PrecheckHfFolder(const std::filesystem::path& folder, Families families);

// Opens a GGUF file that may be partly downloaded. Returns OutOfRange if more bytes might help.
absl::StatusOr<std::unique_ptr<GgufFile>> OpenGgufHeader(const std::filesystem::path& start);

// Checks the header of each part, given in order. Also refuses a side file, whatever its name.
absl::StatusOr<ModelConfig> PrecheckGguf(const std::vector<std::filesystem::path>& starts, Families families);

}  // namespace gemcut
