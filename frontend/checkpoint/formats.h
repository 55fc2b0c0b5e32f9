// The two forms of a checkpoint, between which OpenCheckpoint chooses.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/family.h"

namespace gemcut {

// `path` may be any part of a split model.
absl::StatusOr<Checkpoint> OpenGgufCheckpoint(const std::filesystem::path& path);

// These two need none of the tensors' bytes. The first takes the part with the metadata.
absl::StatusOr<const Family*> CheckGgufHeader(const GgufFile& file);
absl::Status CheckGgufTensorTypes(const GgufFile& part);

absl::StatusOr<Checkpoint> OpenHfFolder(const std::filesystem::path& folder);

}  // namespace gemcut
