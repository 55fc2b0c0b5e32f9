#include "runtime/platform/environment.h"

namespace gemcut {

std::string WithHomeExpanded(std::string path) {
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, HomeFolder());
  return path;
}

std::filesystem::path EnvironmentPath(std::initializer_list<const char*> names) {
  return WithHomeExpanded(Environment(names));
}

}  // namespace gemcut
