#include <cstdlib>

#include "tests/support/environment.h"

namespace gemcut {

void SetEnvironmentPath(const char* name, const std::filesystem::path& value) { setenv(name, value.c_str(), 1); }

}  // namespace gemcut
