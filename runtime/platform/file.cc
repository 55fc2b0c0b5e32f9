#include "runtime/platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/descriptor.h"

namespace gemcut {
namespace {

std::string_view Remedy(int error) {
  switch (error) {
    case ENOENT:
    case ENOTDIR:
      return "check the path";
    case EISDIR:
      return "name a file";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check the permissions, or choose another place";
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return "free some disk space, or choose another place";
    default:
      return "check the file and its disk, then try again";
  }
}

}  // namespace

absl::Status FileError(std::string_view action, const std::filesystem::path& path, int error) {
  const std::string message =
      Cat("cannot ", action, " ", path, ": ", std::generic_category().message(error), "; ", Remedy(error));
  return error == ENOENT ? absl::NotFoundError(message) : absl::FailedPreconditionError(message);
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return FileError("open", path, errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  struct stat info = {};
  if (fstat(descriptor, &info) != 0) return FileError("open", path, errno);
  if (!S_ISREG(info.st_mode)) return Invalid(path, " is not a regular file; name a file on disk");
  const auto size = static_cast<size_t>(info.st_size);
  void* address = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) return FileError("map", path, errno);
  return std::unique_ptr<MappedFile>(new MappedFile({static_cast<const std::byte*>(address), size}));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t limit) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return FileError("open", path, errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  const auto too_large = [&] {
    return Invalid(path, " is larger than the limit of ", limit, " bytes; check that it is the right file");
  };
  struct stat info = {};
  if (fstat(descriptor, &info) == 0 && std::cmp_greater(info.st_size, limit)) return too_large();
  std::string contents;
  std::array<char, 65536> buffer;
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0 && errno == EINTR) return absl::CancelledError("interrupted");
    if (count < 0) return FileError("read", path, errno);
    if (contents.size() + count > limit) return too_large();
    contents.append(buffer.data(), count);
  }
  return contents;
}

AtomicFile::AtomicFile(std::filesystem::path path, std::filesystem::path temporary, int descriptor)
    : path_(std::move(path)), temporary_(std::move(temporary)), descriptor_(descriptor) {}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const std::filesystem::path& path) {
  // Renaming over a device such as /dev/null would replace it.
  if (struct stat info = {}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    return Invalid("cannot write ", path, ": it is not a regular file; name a file on disk");
  }
  static std::atomic<int> serial = 0;
  std::filesystem::path temporary = Cat(path, ".", getpid(), "-", serial++, ".partial");
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (descriptor < 0) return FileError("write", path, errno);
  return std::unique_ptr<AtomicFile>(new AtomicFile(path, std::move(temporary), descriptor));
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

absl::Status AtomicFile::WriteAt(uint64_t offset, Bytes bytes) {
  auto position = static_cast<int64_t>(offset);
  return WriteAll(descriptor_, path_, position, bytes);
}

absl::Status AtomicFile::Commit() {
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) {
    return FileError("write", path_, errno);
  }
  temporary_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::filesystem::path& path, Bytes bytes) {
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  RETURN_IF_ERROR(file->WriteAt(0, bytes));
  return file->Commit();
}

}  // namespace gemcut
