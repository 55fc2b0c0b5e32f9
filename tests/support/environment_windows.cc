#include <cstdlib>

#include "tests/support/environment.h"

namespace gemcut {

void SetEnvironmentPath(const char* name, const std::filesystem::path& value) {
  _wputenv((std::filesystem::path(name).native() + L"=" + value.native()).c_str());
}

}  // namespace gemcut
