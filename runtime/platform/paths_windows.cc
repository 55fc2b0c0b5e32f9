#include <cerrno>
#include <string_view>
#include <tuple>

#include "runtime/platform/file.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/win32.h"
// It needs the types of <windows.h>.
#include <sddl.h>

namespace gemcut {
namespace {

namespace fs = std::filesystem;

// Opens with no right to the contents, which another program cannot deny.
win32::Handle OpenToAsk(const fs::path& path, std::error_code& error) {
  win32::Handle file = win32::Open(path, 0);
  error = file || errno == ENOENT ? std::error_code() : std::error_code(errno, std::generic_category());
  return file;
}

// Takes one character's worth off the front of a pattern, and tells whether `c` matches that.
bool ConsumeOne(std::string_view& pattern, char c) {
  const size_t close = pattern.front() == '[' ? pattern.find(']', 2) : std::string_view::npos;
  const std::string_view set = close == std::string_view::npos ? pattern.substr(0, 1) : pattern.substr(1, close - 1);
  pattern.remove_prefix(close == std::string_view::npos ? 1 : close + 1);
  if (close == std::string_view::npos && set == "?") return true;
  for (size_t i = 0; i < set.size(); ++i) {
    const char first = set[i];
    if (i + 2 < set.size() && set[i + 1] == '-') i += 2;
    if (first <= c && c <= set[i]) return true;
  }
  return false;
}

bool MatchesRest(std::string_view pattern, std::string_view name) {
  for (; !pattern.empty(); name.remove_prefix(1)) {
    if (pattern.front() == '*' && MatchesRest(pattern.substr(1), name)) return true;
    if (name.empty() || (pattern.front() != '*' && !ConsumeOne(pattern, name.front()))) return false;
  }
  return name.empty();
}

}  // namespace

bool Exists(const fs::path& path, std::error_code& error) { return OpenToAsk(path, error) != nullptr; }

bool IsRegularFile(const fs::path& path, std::error_code& error) {
  const win32::Handle file = OpenToAsk(path, error);
  const auto info = file ? win32::InformationOf(file.get()) : std::nullopt;
  return info && (info->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0;
}

fs::path Canonical(const fs::path& path, std::error_code& error) {
  const win32::Handle file = OpenToAsk(path, error);
  if (!file) {
    if (!error) error = std::make_error_code(std::errc::no_such_file_or_directory);
    return {};
  }
  std::wstring name(GetFinalPathNameByHandleW(file.get(), nullptr, 0, 0), L'\0');
  name.resize(GetFinalPathNameByHandleW(file.get(), name.data(), name.size(), 0));
  if (name.empty()) name = win32::LongPath(path);  // Some drives in memory keep no names, and have no links either.
  if (name.starts_with(LR"(\\?\UNC\)")) return L'\\' + name.substr(7);
  return name.starts_with(LR"(\\?\)") ? name.substr(4) : name;
}

void CreateFolders(const fs::path& folder, std::error_code& error) {
  if (Exists(folder, error) || error) return;
  if (folder.has_relative_path() && folder.has_parent_path()) CreateFolders(folder.parent_path(), error);
  if (error || CreateDirectoryW(win32::LongPath(folder).c_str(), nullptr) != 0) return;
  if (win32::LastErrno() != EEXIST) error.assign(errno, std::generic_category());
}

absl::Status MakePrivateFolder(const fs::path& folder) {
  // All rights for the owner alone, which the files in it inherit, and none from the folder above.
  PSECURITY_DESCRIPTOR rights = nullptr;
  if (ConvertStringSecurityDescriptorToSecurityDescriptorW(L"D:P(A;OICI;FA;;;OW)", SDDL_REVISION_1, &rights, nullptr) ==
      0)
    return FileError("protect", folder, win32::LastErrno());
  const std::unique_ptr<void, decltype(&LocalFree)> freer(rights, LocalFree);
  SECURITY_ATTRIBUTES attributes = {sizeof attributes, rights, FALSE};
  const std::wstring path = win32::LongPath(folder);
  if (CreateDirectoryW(path.c_str(), &attributes) != 0) return absl::OkStatus();
  if (GetLastError() == ERROR_ALREADY_EXISTS && SetFileSecurityW(path.c_str(), DACL_SECURITY_INFORMATION, rights) != 0)
    return absl::OkStatus();
  return FileError("create", folder, win32::LastErrno());
}

bool HasEntry(const fs::path& path) {
  return GetFileAttributesW(win32::LongPath(path).c_str()) != INVALID_FILE_ATTRIBUTES;
}

bool AreOneFile(const fs::path& a, const fs::path& b) {
  const win32::Handle first = win32::Open(a, 0), second = win32::Open(b, 0);
  if (!first || !second) return false;
  const auto x = win32::InformationOf(first.get()), y = win32::InformationOf(second.get());
  return x && y &&
         std::tie(x->dwVolumeSerialNumber, x->nFileIndexHigh, x->nFileIndexLow) ==
             std::tie(y->dwVolumeSerialNumber, y->nFileIndexHigh, y->nFileIndexLow);
}

std::vector<fs::path> EntriesOf(const fs::path& folder) {
  std::vector<fs::path> entries;
  WIN32_FIND_DATAW found = {};
  HANDLE search = FindFirstFileW(win32::LongPath(folder / "*").c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return entries;
  do {
    const std::wstring_view name = found.cFileName;
    if (name != L"." && name != L"..") entries.push_back(folder / win32::Narrow(name));
  } while (FindNextFileW(search, &found) != 0);
  FindClose(search);
  return entries;
}

bool MatchesPattern(const std::string& pattern, const std::string& name) { return MatchesRest(pattern, name); }

}  // namespace gemcut
