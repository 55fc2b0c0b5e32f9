// Linux's control groups, of either version, and the other small files in which it describes a machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace gemcut {

// Without the spaces around it. Empty for a file that is missing.
std::string ReadSystemFile(const std::filesystem::path& path);

// 0 for text that is no number, such as "max".
int64_t NumberOrZero(const std::string& text);

// The folders of this process's groups and of all above them, with /sys and /proc under `root`. Any may have the lowest
// limit, and in a container some are missing, since ours is mounted as the top one.
std::vector<std::filesystem::path> ControlGroups(const std::filesystem::path& root);

}  // namespace gemcut
