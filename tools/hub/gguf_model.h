// A model in GGUF: choosing its file, checking its header and fetching it.
#pragma once

#include <string>
#include <vector>

#include "tools/hub/download.h"

namespace gemcut::hub {

// Fills the snapshot with the parts of one GGUF model under `prefix`, and returns their paths in order.
absl::StatusOr<std::vector<std::string>> GatherGguf(const ModelName& name, const std::string& prefix,
                                                    const Snapshot& snapshot);

}  // namespace gemcut::hub
