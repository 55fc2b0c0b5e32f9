// How many threads this process should run.
#pragma once

#include <filesystem>
#include <span>

namespace gemcut {

// One for each physical performance core that this process may run on, within its control groups' share of the time.
int DefaultThreadCount();

// The same, for these processor numbers and with /sys and /proc under `root`.
int CountUsableCores(std::span<const int> allowed, const std::filesystem::path& root);

}  // namespace gemcut
