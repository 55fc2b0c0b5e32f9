#include <sys/stat.h>

#include "runtime/platform/file_stamp.h"

namespace gemcut {
namespace {

FileStamp StampFrom(const struct stat& info) {
#if defined(__APPLE__)
  const timespec modified = info.st_mtimespec, changed = info.st_ctimespec;
#else
  const timespec modified = info.st_mtim, changed = info.st_ctim;
#endif
  const auto nanoseconds = [](timespec time) {
    return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
  };
  return {info.st_ino, info.st_size, nanoseconds(modified), nanoseconds(changed), info.st_nlink == 0};
}

}  // namespace

std::optional<FileStamp> FileStamp::Of(const std::filesystem::path& path) {
  struct stat info = {};
  return stat(path.c_str(), &info) == 0 ? std::optional(StampFrom(info)) : std::nullopt;
}

std::optional<FileStamp> FileStamp::Of(int descriptor) {
  struct stat info = {};
  return fstat(descriptor, &info) == 0 ? std::optional(StampFrom(info)) : std::nullopt;
}

}  // namespace gemcut
