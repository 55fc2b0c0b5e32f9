// Reading files, and writing them so that a failure leaves nothing behind.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "runtime/platform/status.h"

namespace gemcut {

using Bytes = std::span<const std::byte>;

inline Bytes AsBytes(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view AsText(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

template <typename T>
T ReadUnaligned(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

// Describes `error`, an errno value, as "cannot ACTION PATH: cause; remedy".
absl::Status FileError(std::string_view action, const std::filesystem::path& path, int error);

// A whole regular file, mapped read-only.
class MappedFile {
 public:
  static absl::StatusOr<std::unique_ptr<MappedFile>> Open(const std::filesystem::path& path);
  // Leaves the descriptor open. `path` is for errors.
  static absl::StatusOr<std::unique_ptr<MappedFile>> Map(int descriptor, const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return bytes_; }

 private:
  explicit MappedFile(Bytes bytes) : bytes_(bytes) {}
  Bytes bytes_;
};

// Reads a file or pipe byte for byte, refusing one of more than `limit` bytes.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t limit);

// A file that appears at its path, whole, on Commit(), and otherwise not at all. A file that it replaces keeps its
// mode, and a link to one stays a link. If its maker is killed, the next to write in that folder removes what it left.
class AtomicFile {
 public:
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // May be called from several threads at once. Gaps between writes read as zeros.
  absl::Status WriteAt(uint64_t offset, Bytes bytes);
  absl::Status Commit();

 private:
  AtomicFile(std::filesystem::path path, std::filesystem::path temporary, int descriptor);
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_;
};

// Replaces the file at `path` with `bytes`, atomically.
absl::Status WriteFile(const std::filesystem::path& path, Bytes bytes);

// Writes all of `bytes` at `offset`, which ends up past whatever was written, even on failure. `path` is for errors.
absl::Status WriteAll(int descriptor, const std::filesystem::path& path, int64_t& offset, Bytes bytes);

}  // namespace gemcut
