// The user's environment variables and standard folders.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>

namespace gemcut {

// The value of the first of these variables that is set and not empty, or else "".
std::string Environment(std::initializer_list<const char*> names);

// Empty for a user without one.
std::string HomeFolder();

// Expands a leading "~".
std::string WithHomeExpanded(std::string path);

// An environment variable as a path, with a leading "~" expanded.
std::filesystem::path EnvironmentPath(std::initializer_list<const char*> names);

// $XDG_CACHE_HOME, or else ~/.cache, or on Windows %LOCALAPPDATA%. Empty for a user without a home.
std::filesystem::path UserCacheFolder();

}  // namespace gemcut
