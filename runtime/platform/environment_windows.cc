#include "runtime/platform/environment.h"
#include "runtime/platform/win32.h"

namespace gemcut {

// getenv would spell a value in the user's code page, which lacks most characters.
std::string Environment(std::initializer_list<const char*> names) {
  constexpr DWORD kLongestValue = 32768;
  for (const std::string_view name : names) {
    std::wstring value(kLongestValue, L'\0');
    value.resize(GetEnvironmentVariableW(std::wstring(name.begin(), name.end()).c_str(), value.data(), kLongestValue));
    if (!value.empty()) return win32::Narrow(value);
  }
  return "";
}

std::string HomeFolder() { return Environment({"USERPROFILE"}); }

std::filesystem::path UserCacheFolder() { return EnvironmentPath({"XDG_CACHE_HOME", "LOCALAPPDATA"}); }

}  // namespace gemcut
