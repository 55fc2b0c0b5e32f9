#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "runtime/platform/descriptors.h"

namespace gemcut {

int OpenDescriptor(const std::filesystem::path& path, OpenFor purpose) {
  if (purpose == OpenFor::kUpdating) return open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | (purpose == OpenFor::kReading ? 0 : O_NONBLOCK));
}

std::optional<int64_t> RegularFileSize(int descriptor) {
  struct stat info = {};
  if (fstat(descriptor, &info) != 0 || !S_ISREG(info.st_mode)) return std::nullopt;
  return info.st_size;
}

const std::byte* MapDescriptor(int descriptor, size_t bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
  return address == MAP_FAILED ? nullptr : static_cast<const std::byte*>(address);
}

void UnmapFile(Bytes mapped) { munmap(const_cast<std::byte*>(mapped.data()), mapped.size()); }

int64_t WriteSomeAt(int descriptor, Bytes bytes, int64_t offset) {
  return pwrite(descriptor, bytes.data(), bytes.size(), offset);
}

bool TryLockFile(int descriptor) { return flock(descriptor, LOCK_EX | LOCK_NB) == 0; }

bool FlushAndRename(int descriptor, const std::filesystem::path& from, const std::filesystem::path& to) {
  return fsync(descriptor) == 0 && std::rename(from.c_str(), to.c_str()) == 0;
}

}  // namespace gemcut
