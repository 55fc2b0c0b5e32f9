#include "runtime/platform/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace gemcut {
namespace {

std::string HomeFolder() {
  if (std::string home = Environment({"HOME"}); !home.empty()) return home;
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "";
}

}  // namespace

std::string Environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::filesystem::path EnvironmentPath(std::initializer_list<const char*> names) {
  std::string path = Environment(names);
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, HomeFolder());
  return path;
}

std::filesystem::path UserCacheFolder() {
  if (auto folder = EnvironmentPath({"XDG_CACHE_HOME"}); !folder.empty()) return folder;
  const std::filesystem::path home = HomeFolder();
  return home.empty() ? home : home / ".cache";
}

}  // namespace gemcut
