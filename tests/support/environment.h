// Changes this process's environment.
#pragma once

#include <filesystem>

namespace gemcut {

void SetEnvironmentPath(const char* name, const std::filesystem::path& value);

}  // namespace gemcut
