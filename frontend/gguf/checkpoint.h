// Reads a GGUF file, or the parts of a split one, into a Checkpoint.
#pragma once

#include <filesystem>

#include "frontend/checkpoint/tensor_table.h"
#include "frontend/gguf/gguf.h"

namespace gemcut {

// `path` may be any part of a split model.
absl::StatusOr<Checkpoint> OpenGgufCheckpoint(const std::filesystem::path& path, Families families,
                                              WeightValues values);

// As OpenTensors describes.
absl::StatusOr<Checkpoint> OpenGgufTensors(const std::filesystem::path& path);

// These three read none of the tensors' bytes. The first takes the part that has the metadata.
absl::StatusOr<const Family*> CheckGgufHeader(const GgufFile& file, Families families);
absl::StatusOr<std::vector<TensorRecord>> ReadGgufRecords(const GgufFile& part, const Family& family);
absl::StatusOr<TensorRecord> ReadGgufRecord(const std::filesystem::path& path, const GgufTensor& entry);

}  // namespace gemcut
