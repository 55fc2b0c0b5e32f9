// Refuses a checkpoint that cannot run while its weights are still to be downloaded.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "frontend/checkpoint/family.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

// By the config files of a Hugging Face folder.
absl::Status PrecheckHfFolder(const std::filesystem::path& folder, Families families);

// Opens a GGUF file of which only the start need be there. OutOfRange if more of it might help.
absl::StatusOr<std::unique_ptr<GgufFile>> OpenGgufHeader(const std::filesystem::path& start);

// By the start of each part, in order. Also refuses a side file, whatever it is called.
absl::StatusOr<ModelConfig> PrecheckGguf(const std::vector<std::filesystem::path>& starts, Families families);

}  // namespace gemcut
