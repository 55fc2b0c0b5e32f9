// A folder for temporary files.
#pragma once

#include <filesystem>
#include <memory>

#include "runtime/platform/file.h"

namespace gemcut {

// A new folder for this user alone, which goes with all that it holds. If its maker is killed, the next one removes it.
class TemporaryFolder {
 public:
  static absl::StatusOr<std::unique_ptr<TemporaryFolder>> Create();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path operator/(const char* name) const { return path_ / name; }

 private:
  TemporaryFolder(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  std::filesystem::path path_;
  int descriptor_;
};

// Removes the TemporaryFolders and unfinished AtomicFiles that killed processes left in `folder`.
void RemoveAbandonedTemporaries(const std::filesystem::path& folder);

}  // namespace gemcut
