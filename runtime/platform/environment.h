// The user's environment variables and standard folders.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>

namespace gemcut {

// The value of the first of these variables that is set and not empty, or else "".
std::string Environment(std::initializer_list<const char*> names);

// The same as a path, with a leading "~" expanded.
std::filesystem::path EnvironmentPath(std::initializer_list<const char*> names);

// $XDG_CACHE_HOME, or else ~/.cache. Empty for a user without a home.
std::filesystem::path UserCacheFolder();

}  // namespace gemcut
