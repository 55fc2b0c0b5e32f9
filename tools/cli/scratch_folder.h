// A new folder for temporary files, which goes with all that it holds.
#pragma once

#include <random>

#include "runtime/platform/file.h"

namespace gemcut::cli {

class ScratchFolder {
 public:
  static absl::StatusOr<std::unique_ptr<ScratchFolder>> Create() {
    std::error_code error;
    const auto path = std::filesystem::temp_directory_path(error) / Cat("gemcut-", std::random_device()());
    if (error || !std::filesystem::create_directory(path, error))
      return FileError("create", path, error ? error.value() : EEXIST);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all, error);
    return std::unique_ptr<ScratchFolder>(new ScratchFolder(path));
  }

  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const char* name) const { return path_ / name; }

 private:
  explicit ScratchFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace gemcut::cli
