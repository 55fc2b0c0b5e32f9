// The two forms of a checkpoint, between which OpenCheckpoint chooses.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// `path` may be any part of a split model.
absl::StatusOr<Checkpoint> OpenGgufCheckpoint(const std::filesystem::path& path);

absl::StatusOr<Checkpoint> OpenHfFolder(const std::filesystem::path& folder);

}  // namespace gemcut
