// Keeps a slip of the keyboard from destroying a download.
#pragma once

#include <filesystem>

#include "runtime/platform/status.h"

namespace gemcut {

// Refuses an `output` that would replace `model`, a file in its folder, or any model's weights.
absl::Status CheckOutputSparesModel(const std::filesystem::path& output, const std::filesystem::path& model);

}  // namespace gemcut
