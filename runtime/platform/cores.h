// How many threads this process should run.
#pragma once

#include <filesystem>
#include <span>

#include "runtime/platform/system.h"

namespace gemcut {

// Linux's DefaultThreadCount, for these processor numbers and with /sys and /proc under `root`.
int CountUsableCores(std::span<const int> allowed, const std::filesystem::path& root);

}  // namespace gemcut
