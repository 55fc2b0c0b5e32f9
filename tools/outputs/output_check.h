// Keeps a slip of the keyboard from destroying a download, or anything else that a command reads.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// Refuses an `output` that would replace one of `inputs`, a file of one of `models`, or any model's weights. A model is
// an artifact or anything that OpenCheckpoint takes. Empty paths are skipped.
absl::Status CheckOutputSparesInputs(const std::filesystem::path& output,
                                     const std::vector<std::filesystem::path>& models,
                                     const std::vector<std::filesystem::path>& inputs);

}  // namespace gemcut
