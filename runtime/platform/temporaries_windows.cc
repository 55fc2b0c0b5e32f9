// Temporary files and folders. Their maker keeps each open and lets nobody delete it, by which another process tells
// those that are in use from those that a killed process left.
#include <io.h>

#include <cerrno>
#include <random>
#include <vector>

#include "runtime/platform/descriptors.h"
#include "runtime/platform/input_log.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/temporary_folder.h"
#include "runtime/platform/win32.h"

namespace gemcut {
namespace {

namespace fs = std::filesystem;

std::string TemporaryName(std::string_view digits) { return Cat("gemcut-", digits, ".partial"); }

fs::path NewTemporaryIn(const fs::path& folder) {
  RemoveAbandonedTemporaries(folder);
  return folder / TemporaryName(Cat(absl::Hex(std::random_device()(), absl::kZeroPad8)));
}

// None for a file, a link or a junction.
std::vector<fs::path> EntriesWithin(const fs::path& path) {
  const DWORD kind =
      GetFileAttributesW(win32::LongPath(path).c_str()) & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_REPARSE_POINT);
  return kind == FILE_ATTRIBUTE_DIRECTORY ? EntriesOf(path) : std::vector<fs::path>();
}

// A file that is still mapped stays, for a later sweep.
void RemoveWith(const fs::path& path, const std::vector<fs::path>& entries) {
  for (const fs::path& entry : entries) RemoveWith(entry, EntriesWithin(entry));
  const std::wstring name = win32::LongPath(path);
  if (RemoveDirectoryW(name.c_str()) == 0) DeleteFileW(name.c_str());
}

void RemoveTree(const fs::path& path) { RemoveWith(path, EntriesWithin(path)); }

// Who may use a file. Empty if it is missing, or if its file system keeps no such list.
std::vector<std::byte> AccessListOf(const fs::path& path) {
  const std::wstring name = win32::LongPath(path);
  DWORD bytes = 0;
  GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  std::vector<std::byte> list(bytes);
  if (GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, list.data(), bytes, &bytes) == 0) list.clear();
  return list;
}

}  // namespace

void RemoveAbandonedTemporaries(const fs::path& folder) {
  std::string digits;
  for (int i = 0; i < 8; ++i) digits += "[0-9a-f]";
  for (const fs::path& path : Glob(folder, TemporaryName(digits))) {
    // A folder that was only just made is not held yet, but it is empty, and its maker then tries again.
    const std::vector<fs::path> entries = EntriesWithin(path);
    if (win32::Open(path, DELETE, win32::kShareAll, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT) == nullptr) continue;
    RemoveWith(path, entries);
  }
}

// The user's folder for temporary files is theirs alone, and the new one inherits that.
absl::StatusOr<std::unique_ptr<TemporaryFolder>> TemporaryFolder::Create() {
  std::wstring parent(GetTempPathW(0, nullptr), L'\0');
  parent.resize(GetTempPathW(parent.size(), parent.data()));
  constexpr int kTries = 100;  // Another process may take the folder for abandoned before it is opened.
  for (int i = 0; i < kTries; ++i) {
    const fs::path path = NewTemporaryIn(parent);
    if (CreateDirectoryW(win32::LongPath(path).c_str(), nullptr) == 0) {
      return FileError("create a folder in", parent, win32::LastErrno());
    }
    win32::Handle held = win32::Open(path, FILE_LIST_DIRECTORY, FILE_SHARE_READ | FILE_SHARE_WRITE);
    if (held) return std::unique_ptr<TemporaryFolder>(new TemporaryFolder(path, win32::ToDescriptor(std::move(held))));
  }
  return FileError("create a folder in", parent, errno);
}

TemporaryFolder::~TemporaryFolder() {
  close(descriptor_);
  RemoveTree(path_);
}

AtomicFile::AtomicFile(fs::path path, fs::path temporary, int descriptor)
    : path_(std::move(path)), temporary_(std::move(temporary)), descriptor_(descriptor) {}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const fs::path& path) {
  std::error_code error;
  const bool replaces = Exists(path, error);
  if (replaces && !IsRegularFile(path, error)) {
    return Invalid("cannot write ", path, ": it is not a regular file; name a file on disk");
  }
  const fs::path target = replaces ? Canonical(path, error) : path;
  if (error) return FileError("write", path, error.value());
  std::vector<std::byte> access = AccessListOf(target);
  SECURITY_ATTRIBUTES security = {sizeof security, access.empty() ? nullptr : access.data(), FALSE};
  const fs::path temporary = NewTemporaryIn(target.has_parent_path() ? target.parent_path() : ".");
  const int descriptor =
      win32::ToDescriptor(win32::Open(temporary, GENERIC_WRITE | DELETE, FILE_SHARE_READ, CREATE_NEW, 0, &security));
  if (descriptor < 0) return FileError("write", path, errno);
  return std::unique_ptr<AtomicFile>(new AtomicFile(target, temporary, descriptor));
}

AtomicFile::~AtomicFile() {
  if (temporary_.empty()) return;
  close(descriptor_);
  RemoveTree(temporary_);
}

absl::Status AtomicFile::Commit() {
  if (!FlushAndRename(descriptor_, temporary_, path_)) return FileError("write", path_, errno);
  temporary_.clear();
  close(std::exchange(descriptor_, -1));  // Until then, nobody could open the file as an artifact.
  return absl::OkStatus();
}

}  // namespace gemcut
