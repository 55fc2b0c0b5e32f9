#include "runtime/platform/shared_files.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <map>
#include <thread>

#include "runtime/platform/descriptors.h"
#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/paths.h"

namespace gemcut {

absl::Status MakeFolder(const std::filesystem::path& folder) {
  std::error_code error;
  CreateFolders(folder, error);
  return error ? FileError("create", folder, error.value()) : absl::OkStatus();
}

void KeepNewestFiles(const std::filesystem::path& folder, size_t count) {
  std::multimap<std::filesystem::file_time_type, std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    files.emplace(it->last_write_time(error), it->path());
  }
  for (; files.size() > count; files.erase(files.begin())) std::filesystem::remove(files.begin()->second, error);
}

absl::StatusOr<std::unique_ptr<FileLock>> FileLock::TryAcquire(const std::filesystem::path& path) {
  RETURN_IF_ERROR(MakeFolder(path.parent_path()));
  const int descriptor = OpenDescriptor(path, OpenFor::kUpdating);
  if (descriptor < 0) return FileError("lock", path, errno);
  std::unique_ptr<FileLock> lock(new FileLock(descriptor));
  if (TryLockFile(descriptor)) return lock;
  if (errno == EWOULDBLOCK || errno == EINTR) return nullptr;
  // Some network file systems have no locks. One process at a time can still work there.
  if (errno == ENOSYS || errno == ENOTSUP || errno == ENOLCK) return lock;
  return FileError("lock", path, errno);
}

absl::StatusOr<std::unique_ptr<FileLock>> FileLock::Acquire(const std::filesystem::path& path,
                                                            const std::function<void()>& while_waiting) {
  while (true) {
    ASSIGN_OR_RETURN(auto lock, TryAcquire(path));
    if (lock) return lock;
    if (while_waiting) while_waiting();
    RETURN_IF_ERROR(CheckInterrupt());
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

FileLock::~FileLock() { close(descriptor_); }

ResumableFile::ResumableFile(std::filesystem::path path, int descriptor, int64_t size)
    : path_(std::move(path)), descriptor_(descriptor), size_(size) {}

absl::StatusOr<std::unique_ptr<ResumableFile>> ResumableFile::Open(const std::filesystem::path& path) {
  const int descriptor = OpenDescriptor(path, OpenFor::kUpdating);
  if (descriptor < 0) return FileError("write", path, errno);
  const int64_t size = lseek(descriptor, 0, SEEK_END);
  std::unique_ptr<ResumableFile> file(new ResumableFile(path, descriptor, size));
  if (size < 0) return FileError("write", path, errno);
  return file;
}

ResumableFile::~ResumableFile() { close(descriptor_); }

absl::Status ResumableFile::Append(Bytes bytes) { return WriteAll(descriptor_, path_, size_, bytes); }

absl::Status ResumableFile::Clear() {
  if (ftruncate(descriptor_, 0) != 0) return FileError("write", path_, errno);
  size_ = 0;
  return absl::OkStatus();
}

absl::Status ResumableFile::CommitAs(const std::filesystem::path& destination) {
  return FlushAndRename(descriptor_, path_, destination) ? absl::OkStatus() : FileError("write", destination, errno);
}

}  // namespace gemcut
