#include "runtime/platform/shared_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <map>
#include <thread>

#include "runtime/platform/file.h"
#include "runtime/platform/interrupt.h"

namespace gemcut {

absl::Status MakeFolder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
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
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) return FileError("lock", path, errno);
  std::unique_ptr<FileLock> lock(new FileLock(descriptor));
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return lock;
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
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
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
  if (fsync(descriptor_) != 0 || std::rename(path_.c_str(), destination.c_str()) != 0) {
    return FileError("write", destination, errno);
  }
  return absl::OkStatus();
}

}  // namespace gemcut
