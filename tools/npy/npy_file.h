// Arrays of floats in NumPy's format.
#pragma once

#include "runtime/platform/file.h"

namespace gemcut {

// Takes f32 a row at a time. The file appears, whole, on Commit(), and otherwise not at all.
class NpyFile {
 public:
  static absl::StatusOr<NpyFile> Create(const std::filesystem::path& path, const std::vector<int64_t>& shape);

  absl::Status Append(std::span<const float> row) { return Write(std::as_bytes(row)); }
  absl::Status Commit() { return file_->Commit(); }

 private:
  NpyFile() = default;
  absl::Status Write(Bytes bytes);

  std::unique_ptr<AtomicFile> file_;
  uint64_t size_ = 0;
};

// Returns the bytes of a .npy file of f32.
std::string NpyBytes(const std::vector<int64_t>& shape, std::span<const float> values);

struct NpyArray {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

// Reads little-endian f16, f32 or f64, in C's order.
absl::StatusOr<NpyArray> ReadNpy(const std::filesystem::path& path);

}  // namespace gemcut
