#include "runtime/platform/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/input_log.h"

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
  InputLog::Note(InputLog::Question::kContents, path);
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return FileError("open", path, errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return Map(descriptor, path);
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Map(int descriptor, const std::filesystem::path& path) {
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
  InputLog::Note(InputLog::Question::kContents, path);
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

absl::Status WriteFile(const std::filesystem::path& path, Bytes bytes) {
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path));
  RETURN_IF_ERROR(file->WriteAt(0, bytes));
  return file->Commit();
}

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
