// Windows lets nobody write to the file while it is open, so there is nothing to guard against.
#include <io.h>

#include <cerrno>

#include "runtime/platform/descriptors.h"
#include "runtime/platform/watched_file.h"

namespace gemcut {

absl::StatusOr<std::unique_ptr<WatchedFile>> WatchedFile::Open(const std::filesystem::path& path) {
  const int descriptor = OpenDescriptor(path, OpenFor::kWatching);
  if (descriptor < 0) return FileError("open", path, errno);
  std::unique_ptr<WatchedFile> file(new WatchedFile(descriptor));
  ASSIGN_OR_RETURN(file->file_, MappedFile::Map(descriptor, path));
  return file;
}

WatchedFile::~WatchedFile() { close(descriptor_); }

std::optional<FileStamp> WatchedFile::Stamp() const { return FileStamp::Of(descriptor_); }

}  // namespace gemcut
