// The artifact behind `gemcut devices --self-test`: a small case for each kind of kernel.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/cpu/simd/target.h"

namespace gemcut {

struct KnownResults {
  // JSON: {"tokens": one for each position of a sequence, "cases": [{"entry", "kind", "may_round_to_halves"}]}.
  std::string cases;
  std::vector<float> results;  // The reference interpreter's, as [cases][tokens][vocabulary].
};

// For Vulkan, Metal and these CPUs. Each case is an entry point.
absl::StatusOr<KnownResults> CompileSelfTest(const std::vector<cpu::Target>& cpus, const std::filesystem::path& output);

}  // namespace gemcut
