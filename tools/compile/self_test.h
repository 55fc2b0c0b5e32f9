// The artifact behind `gemcut devices --self-test`: a small case for each kind of kernel.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/platform/status.h"

namespace gemcut {

// Each case is an entry point, which takes token i at position i of one sequence. Beside `output`, with ".json" added,
// it writes a list of {"entry", "kind", "tolerance", "results"}, with the reference interpreter's results for each row.
// A tolerance is in their root mean square.
absl::Status CompileSelfTest(const std::vector<std::string>& devices, const std::filesystem::path& output);

}  // namespace gemcut
