// The artifact with which `gemcut profile` measures a device's ceilings.
#pragma once

#include <filesystem>

#include "runtime/platform/status.h"

namespace gemcut {

// It has an entry point for each kernel of backends/probes.h. `device` is "cpu", for the instruction set `cpu`, or
// "vulkan".
absl::Status CompileProbes(const std::string& device, const std::string& cpu, const std::filesystem::path& output);

}  // namespace gemcut
