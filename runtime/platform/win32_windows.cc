#include <fcntl.h>
#include <io.h>

#include <cerrno>

#include "runtime/platform/win32.h"

namespace gemcut::win32 {

std::string Narrow(std::wstring_view text) {
  std::string narrow(3 * text.size(), '\0');
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), narrow.data(),
                                    static_cast<int>(narrow.size()), nullptr, nullptr));
  return narrow;
}

std::wstring LongPath(const std::filesystem::path& path) {
  constexpr size_t kLongestPlainFolder = MAX_PATH - 13;
  // Windows takes a path with the prefix as it is, so it must be absolute, with backslashes and no dots.
  std::wstring full(GetFullPathNameW(path.c_str(), 0, nullptr, nullptr), L'\0');
  full.resize(GetFullPathNameW(path.c_str(), full.size(), full.data(), nullptr));
  if (full.size() <= kLongestPlainFolder || full.starts_with(LR"(\\?\)") || full.starts_with(LR"(\\.\)")) return full;
  return full.starts_with(LR"(\\)") ? LR"(\\?\UNC)" + full.substr(1) : LR"(\\?\)" + full;
}

int LastErrno() {
  switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
      return errno = ENOENT;
    case ERROR_DIRECTORY:
      return errno = ENOTDIR;
    case ERROR_FILENAME_EXCED_RANGE:
      return errno = ENAMETOOLONG;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
      return errno = EEXIST;
    case ERROR_ACCESS_DENIED:
      return errno = EACCES;
    case ERROR_WRITE_PROTECT:
      return errno = EROFS;
    case ERROR_SHARING_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
      return errno = EBUSY;
    case ERROR_LOCK_VIOLATION:
      return errno = EWOULDBLOCK;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
      return errno = ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_COMMITMENT_LIMIT:
      return errno = ENOMEM;
    case ERROR_NOT_SUPPORTED:
    case ERROR_INVALID_FUNCTION:
      return errno = ENOSYS;
    default:
      return errno = EIO;
  }
}

Handle Open(const std::filesystem::path& path, DWORD access, DWORD share, DWORD creation, DWORD flags,
            SECURITY_ATTRIBUTES* security) {
  const std::wstring name = LongPath(path);
  HANDLE file =
      CreateFileW(name.c_str(), access, share, security, creation, flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  if (file != INVALID_HANDLE_VALUE) return Handle(file);
  LastErrno();
  return nullptr;
}

int ToDescriptor(Handle file) {
  return file ? _open_osfhandle(reinterpret_cast<intptr_t>(file.release()), _O_BINARY | _O_NOINHERIT) : -1;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr): the C library keeps handles as integers.
HANDLE HandleOf(int descriptor) { return reinterpret_cast<HANDLE>(_get_osfhandle(descriptor)); }

std::optional<BY_HANDLE_FILE_INFORMATION> InformationOf(HANDLE file) {
  BY_HANDLE_FILE_INFORMATION info = {};
  if (GetFileType(file) != FILE_TYPE_DISK || GetFileInformationByHandle(file, &info) == 0) return std::nullopt;
  return info;
}

}  // namespace gemcut::win32
