#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/platform/environment.h"

namespace gemcut {

std::string Environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::string HomeFolder() {
  if (std::string home = Environment({"HOME"}); !home.empty()) return home;
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "";
}

std::filesystem::path UserCacheFolder() {
  if (auto folder = EnvironmentPath({"XDG_CACHE_HOME"}); !folder.empty()) return folder;
  const std::filesystem::path home = HomeFolder();
  return home.empty() ? home : home / ".cache";
}

}  // namespace gemcut
