#include "runtime/platform/file.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/descriptors.h"
#include "runtime/platform/input_log.h"

namespace gemcut {
namespace {

std::string_view Remedy(int error, const std::filesystem::path& path) {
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
#if defined(EDQUOT)
    case EDQUOT:
#endif
    case EFBIG:
      return path.parent_path().extension() == ".partial"  // A TemporaryFolder.
                 ? "free some disk space, or set TMPDIR to a folder that has more"
                 : "free some disk space, or choose another place";
    case EBUSY:
      return "close the program that is using it";
    default:
      return "check the file and its disk, then try again";
  }
}

}  // namespace

absl::Status FileError(std::string_view action, const std::filesystem::path& path, int error) {
  const std::string message =
      Cat("cannot ", action, " ", path, ": ", std::generic_category().message(error), "; ", Remedy(error, path));
  return error == ENOENT ? absl::NotFoundError(message) : absl::FailedPreconditionError(message);
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Open(const std::filesystem::path& path) {
  InputLog::Note(InputLog::Question::kContents, path);
  const int descriptor = OpenDescriptor(path, OpenFor::kMapping);
  if (descriptor < 0) return FileError("open", path, errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return Map(descriptor, path);
}

absl::StatusOr<std::unique_ptr<MappedFile>> MappedFile::Map(int descriptor, const std::filesystem::path& path) {
  const std::optional<size_t> size = RegularFileSize(descriptor);
  if (!size) return Invalid(path, " is not a regular file; name a file on disk");
  const std::byte* address = *size == 0 ? nullptr : MapDescriptor(descriptor, *size);
  if (*size != 0 && address == nullptr) return FileError("map", path, errno);
  return std::unique_ptr<MappedFile>(new MappedFile({address, *size}));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) UnmapFile(bytes_);
}

absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path, size_t limit) {
  InputLog::Note(InputLog::Question::kContents, path);
  const int descriptor = OpenDescriptor(path, OpenFor::kReading);
  if (descriptor < 0) return FileError("open", path, errno);
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  const auto too_large = [&] {
    return Invalid(path, " is larger than the limit of ", limit, " bytes; check that it is the right file");
  };
  if (std::cmp_greater(RegularFileSize(descriptor).value_or(0), limit)) return too_large();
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
    const int64_t count = WriteSomeAt(descriptor, bytes, offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return FileError("write", path, errno);
    bytes = bytes.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::WriteAt(uint64_t offset, Bytes bytes) {
  auto position = static_cast<int64_t>(offset);
  return WriteAll(descriptor_, path_, position, bytes);
}

}  // namespace gemcut
