// Keeps a mistyped output path from destroying a download, or anything else that a command reads.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

enum class OutputKind { kArtifact, kOther };

// Refuses an `output` that would replace one of `inputs` or a file of one of `models`, or that would change any other
// model. A model is an artifact or anything that OpenCheckpoint takes. Empty paths are skipped.
absl::Status CheckOutputSparesInputs(const std::filesystem::path& output, OutputKind kind,
                                     const std::vector<std::filesystem::path>& models,
                                     const std::vector<std::filesystem::path>& inputs);

}  // namespace gemcut
