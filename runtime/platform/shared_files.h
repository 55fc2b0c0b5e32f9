// Files in a cache: several processes share them, and they outlast a process that is killed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>

#include "runtime/platform/file.h"

namespace gemcut {

// Makes a folder and those above it, if they are missing.
absl::Status MakeFolder(const std::filesystem::path& folder);

// Removes all but the `count` newest files of a folder, as far as it can.
void KeepNewestFiles(const std::filesystem::path& folder, size_t count);

// An exclusive lock, held until destruction or the end of the process. The file is made if missing, and stays.
class FileLock {
 public:
  // Null if another holds the lock.
  static absl::StatusOr<std::unique_ptr<FileLock>> TryAcquire(const std::filesystem::path& path);
  // Calls `while_waiting` several times a second until the lock is free. Cancelled by Ctrl-C.
  static absl::StatusOr<std::unique_ptr<FileLock>> Acquire(const std::filesystem::path& path,
                                                           const std::function<void()>& while_waiting = {});
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  explicit FileLock(int descriptor) : descriptor_(descriptor) {}
  int descriptor_;
};

// A file that grows at its end and, unlike an AtomicFile, stays when unfinished, for a later process to continue.
class ResumableFile {
 public:
  static absl::StatusOr<std::unique_ptr<ResumableFile>> Open(const std::filesystem::path& path);
  ResumableFile(const ResumableFile&) = delete;
  ResumableFile& operator=(const ResumableFile&) = delete;
  ~ResumableFile();

  int64_t size() const { return size_; }
  absl::Status Append(Bytes bytes);
  absl::Status Clear();
  // Flushes the file to disk and renames it.
  absl::Status CommitAs(const std::filesystem::path& destination);

 private:
  ResumableFile(std::filesystem::path path, int descriptor, int64_t size);
  std::filesystem::path path_;
  int descriptor_;
  int64_t size_;
};

}  // namespace gemcut
