// What this folder's files for Windows share. No other folder includes it, since <windows.h> has macros of common
// names.
#pragma once

#include <windows.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace gemcut::win32 {

inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

// Half of a surrogate pair becomes U+FFFD.
std::string Narrow(std::wstring_view text);

// A form of the path that Windows takes at any length, whatever its setting for long paths.
std::wstring LongPath(const std::filesystem::path& path);

// The nearest errno value to GetLastError(), to which it also sets errno.
int LastErrno();

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

// Opens a file or a folder, or gives null and sets errno.
Handle Open(const std::filesystem::path& path, DWORD access, DWORD share = kShareAll, DWORD creation = OPEN_EXISTING,
            DWORD flags = 0, SECURITY_ATTRIBUTES* security = nullptr);

// Hands a file over to the C library. Null gives -1, with errno as it was.
int ToDescriptor(Handle file);
HANDLE HandleOf(int descriptor);

// Nothing for a pipe or a device.
std::optional<BY_HANDLE_FILE_INFORMATION> InformationOf(HANDLE file);

}  // namespace gemcut::win32
