// How much memory and how many cores this process may use, which can be far less than the machine has.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <span>

namespace gemcut {

inline constexpr int64_t kNoMemoryLimit = std::numeric_limits<int64_t>::max();

// The lowest limit of the process's control groups, with /sys and /proc under `root`.
int64_t ControlGroupMemory(const std::filesystem::path& root);

// What it may still reserve under `ulimit -v` and `ulimit -d`, which count pages that are never touched too.
int64_t AddressSpaceLeft();

// The least of those two, and of the machine's memory.
int64_t UsableMemory();

// Linux's DefaultThreadCount, for these processor numbers and with /sys and /proc under `root`.
int CountUsableCores(std::span<const int> allowed, const std::filesystem::path& root);

}  // namespace gemcut
