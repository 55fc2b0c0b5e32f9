// The two forms of a checkpoint, between which OpenCheckpoint chooses.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/checkpoint.h"
#include "frontend/checkpoint/family.h"
#include "frontend/checkpoint/tensor_table.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

// `path` may be any part of a split model.
absl::StatusOr<Checkpoint> OpenGgufCheckpoint(const std::filesystem::path& path, WeightValues values);

// These three need none of the tensors' bytes. The first takes the part with the metadata.
absl::StatusOr<const Family*> CheckGgufHeader(const GgufFile& file);
absl::Status CheckGgufTensorTypes(const GgufFile& part);
absl::StatusOr<TensorRecord> ReadGgufRecord(const std::filesystem::path& path, const GgufTensor& entry);

absl::StatusOr<Checkpoint> OpenHfFolder(const std::filesystem::path& folder, WeightValues values);

}  // namespace gemcut
