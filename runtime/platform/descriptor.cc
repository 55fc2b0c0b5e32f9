#include "runtime/platform/descriptor.h"

#include <unistd.h>

#include <cerrno>

namespace gemcut {

absl::Status WriteAll(int descriptor, const std::filesystem::path& path, int64_t& offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError("write", path, errno);
    bytes = bytes.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

}  // namespace gemcut
