// Finds what is wrong in an edited graph although each op's types are right.
#pragma once

#include "frontend/checkpoint/config.h"
#include "tools/driver/graph_reader.h"

namespace gemcut {

// Kernels check no index, so each must come from where its op expects. Likewise, no op may read a cache or a buffer
// that has since been written again, and no mask may show keys that its cache has dropped.
absl::Status CheckSafe(const ParsedGraph& graph, const ModelConfig& config, int64_t adapter_slots);

}  // namespace gemcut
