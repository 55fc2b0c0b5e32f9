#include <algorithm>
#include <cerrno>
#include <vector>

#include "runtime/platform/descriptors.h"
#include "runtime/platform/win32.h"

namespace gemcut {

int OpenDescriptor(const std::filesystem::path& path, OpenFor purpose) {
  if (purpose == OpenFor::kUpdating) {
    return win32::ToDescriptor(win32::Open(path, GENERIC_READ | GENERIC_WRITE | DELETE, win32::kShareAll, OPEN_ALWAYS,
                                           FILE_FLAG_OPEN_REPARSE_POINT));
  }
  const DWORD share = purpose == OpenFor::kWatching ? FILE_SHARE_READ | FILE_SHARE_DELETE : win32::kShareAll;
  win32::Handle file = win32::Open(path, GENERIC_READ, share);
  if (file && purpose == OpenFor::kReading) {
    const auto info = win32::InformationOf(file.get());
    if (info && (info->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) {
      errno = EISDIR;
      return -1;
    }
  }
  return win32::ToDescriptor(std::move(file));
}

std::optional<int64_t> RegularFileSize(int descriptor) {
  const auto info = win32::InformationOf(win32::HandleOf(descriptor));
  if (!info || (info->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0) return std::nullopt;
  return int64_t{info->nFileSizeHigh} << 32 | info->nFileSizeLow;
}

// The view keeps the mapping and the file open.
const std::byte* MapDescriptor(int descriptor, size_t bytes) {
  const win32::Handle mapping(CreateFileMappingW(win32::HandleOf(descriptor), nullptr, PAGE_READONLY, 0, 0, nullptr));
  const void* view = mapping ? MapViewOfFile(mapping.get(), FILE_MAP_READ, 0, 0, bytes) : nullptr;
  if (view == nullptr) win32::LastErrno();
  return static_cast<const std::byte*>(view);
}

void UnmapFile(Bytes mapped) { UnmapViewOfFile(mapped.data()); }

int64_t WriteSomeAt(int descriptor, Bytes bytes, int64_t offset) {
  OVERLAPPED place = {};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  DWORD count = std::min<size_t>(bytes.size(), size_t{16} << 20);  // Network drives refuse much larger writes.
  if (::WriteFile(win32::HandleOf(descriptor), bytes.data(), count, &count, &place) != 0) return count;
  win32::LastErrno();
  return -1;
}

bool TryLockFile(int descriptor) {
  OVERLAPPED start = {};
  constexpr DWORD kFlags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
  if (LockFileEx(win32::HandleOf(descriptor), kFlags, 0, 1, 0, &start) != 0) return true;
  win32::LastErrno();
  return false;
}

// The file must have been opened with the right to delete it.
bool FlushAndRename(int descriptor, const std::filesystem::path& /*from*/, const std::filesystem::path& to) {
  const std::wstring name = win32::LongPath(to);
  std::vector<std::byte> buffer(sizeof(FILE_RENAME_INFO) + name.size() * sizeof(wchar_t));
  auto* request = reinterpret_cast<FILE_RENAME_INFO*>(buffer.data());
  request->ReplaceIfExists = TRUE;
  request->FileNameLength = name.size() * sizeof(wchar_t);
  std::memcpy(&buffer[offsetof(FILE_RENAME_INFO, FileName)], name.data(), request->FileNameLength);
  HANDLE file = win32::HandleOf(descriptor);
  if (FlushFileBuffers(file) != 0 && SetFileInformationByHandle(file, FileRenameInfo, request, buffer.size()) != 0) {
    return true;
  }
  // Windows denies access alike to a file that is protected and to one that another program has open.
  const int error = win32::LastErrno();
  errno = error == EACCES && !win32::Open(to, DELETE, /*share=*/0) && errno == EBUSY ? EBUSY : error;
  return false;
}

}  // namespace gemcut
