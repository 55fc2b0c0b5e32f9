// Writes an f32 matrix in NumPy's format, a row at a time.
#pragma once

#include "runtime/platform/file.h"

namespace gemcut::cli {

// The file appears, whole, on Commit(), and otherwise not at all.
class NpyFile {
 public:
  static absl::StatusOr<NpyFile> Create(const std::filesystem::path& path, int64_t rows, int64_t columns);

  absl::Status Append(std::span<const float> row) { return Write(std::as_bytes(row)); }
  absl::Status Commit() { return file_->Commit(); }

 private:
  NpyFile() = default;
  absl::Status Write(Bytes bytes);

  std::unique_ptr<AtomicFile> file_;
  uint64_t size_ = 0;
};

}  // namespace gemcut::cli
