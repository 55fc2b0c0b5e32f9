// Temporary files and folders. Their maker holds a lock on each, by which another process tells those that are in use
// from those that a killed process left.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "absl/functional/function_ref.h"
#include "runtime/platform/descriptors.h"
#include "runtime/platform/file.h"
#include "runtime/platform/file_stamp.h"
#include "runtime/platform/input_log.h"
#include "runtime/platform/temporary_folder.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

struct Temporary {
  fs::path path;
  int descriptor;
};

std::string TemporaryName(std::string_view digits) { return Cat("gemcut-", digits, ".partial"); }

// `create` makes what is at a new path, and opens it. On failure the descriptor is negative, and errno says why.
Temporary MakeTemporary(const fs::path& folder, absl::FunctionRef<int(const char*)> create) {
  thread_local fs::path swept;  // A dump writes hundreds of files into one folder.
  if (std::exchange(swept, folder) != folder) RemoveAbandonedTemporaries(folder);
  while (true) {
    fs::path path = folder / TemporaryName(Cat(absl::Hex(std::random_device()(), absl::kZeroPad8)));
    const int descriptor = create(path.c_str());
    if (descriptor < 0) return {{}, descriptor};
    flock(descriptor, LOCK_EX);  // Where a file system has no locks, nothing is ever taken for abandoned.
    if (FileStamp::Of(path)) return {std::move(path), descriptor};
    close(descriptor);  // Another process removed it before it was locked.
  }
}

}  // namespace

void RemoveAbandonedTemporaries(const fs::path& folder) {
  std::string digits;
  for (int i = 0; i < 8; ++i) digits += "[0-9a-f]";
  for (const fs::path& path : Glob(folder, TemporaryName(digits))) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) continue;
    struct stat info = {};
    const bool is_own = fstat(descriptor, &info) == 0 && info.st_uid == geteuid();
    if (std::error_code ignored; is_own && flock(descriptor, LOCK_EX | LOCK_NB) == 0) fs::remove_all(path, ignored);
    close(descriptor);
  }
}

absl::StatusOr<std::unique_ptr<TemporaryFolder>> TemporaryFolder::Create() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  if (error) return Invalid("there is no temporary folder: ", error.message(), "; set TMPDIR to a folder");
  const auto [path, descriptor] = MakeTemporary(parent, [](const char* name) {
    while (mkdir(name, 0700) == 0) {
      const int opened = open(name, O_RDONLY | O_CLOEXEC);
      if (opened >= 0 || errno != ENOENT) return opened;  // Otherwise another process took it for abandoned.
    }
    return -1;
  });
  if (descriptor < 0) return FileError("create a folder in", parent, errno);
  return std::unique_ptr<TemporaryFolder>(new TemporaryFolder(path, descriptor));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  close(descriptor_);
}

AtomicFile::AtomicFile(fs::path path, fs::path temporary, int descriptor)
    : path_(std::move(path)), temporary_(std::move(temporary)), descriptor_(descriptor) {}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const fs::path& path) {
  struct stat old = {};
  const bool replaces = stat(path.c_str(), &old) == 0;
  // Renaming over a device such as /dev/null would replace it.
  if (replaces && !S_ISREG(old.st_mode)) {
    return Invalid("cannot write ", path, ": it is not a regular file; name a file on disk");
  }
  std::error_code error;
  const fs::path target = replaces && fs::is_symlink(path, error) ? fs::canonical(path, error) : path;
  if (error) return FileError("write", path, error.value());
  const auto [temporary, descriptor] = MakeTemporary(
      target.has_parent_path() ? target.parent_path() : ".",
      [&](const char* name) { return open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666); });
  if (descriptor < 0) return FileError("write", path, errno);
  if (replaces) {
    // Only root can keep the owner. The rights of a group that cannot be kept must not pass to another.
    const bool same_group = fchown(descriptor, old.st_uid, old.st_gid) == 0 || fchown(descriptor, -1, old.st_gid) == 0;
    fchmod(descriptor, old.st_mode & (same_group ? 0777 : 0707));
  }
  return std::unique_ptr<AtomicFile>(new AtomicFile(target, temporary, descriptor));
}

AtomicFile::~AtomicFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
  close(descriptor_);
}

absl::Status AtomicFile::Commit() {
  if (!FlushAndRename(descriptor_, temporary_, path_)) return FileError("write", path_, errno);
  temporary_.clear();
  return absl::OkStatus();
}

}  // namespace gemcut
