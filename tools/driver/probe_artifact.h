// The artifact with which `gemcut profile` measures a device's ceilings.
#pragma once

#include <filesystem>

#include "backends/cpu/simd/target.h"

namespace gemcut {

// It has an entry point for each kernel of backends/kernel/probes.h. The device "cpu" stands for each of `cpus`.
absl::Status CompileProbes(const std::vector<std::string>& devices, const std::vector<cpu::Target>& cpus,
                           const std::filesystem::path& output);

}  // namespace gemcut
