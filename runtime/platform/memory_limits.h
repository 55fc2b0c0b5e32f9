// How much memory this process may use, which can be far less than the machine has.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace gemcut {

inline constexpr int64_t kNoMemoryLimit = std::numeric_limits<int64_t>::max();

// The lowest limit of the process's control groups, with /sys and /proc under `root`.
int64_t ControlGroupMemory(const std::filesystem::path& root);

// What it may still reserve under `ulimit -v` and `ulimit -d`, which count pages that are never touched too.
int64_t AddressSpaceLeft();

// The least of those two, and of the machine's memory.
int64_t UsableMemory();

}  // namespace gemcut
