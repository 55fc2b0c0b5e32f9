// A model in GGUF: choosing its file, checking its header and fetching it.
#pragma once

#include <string>
#include <vector>

#include "frontend/hub/download.h"
#include "frontend/hub/quants.h"

namespace gemcut::hub {

// Returns a probe that reads headers from the hub, or offline from the cache, where a missing header is NotFound. The
// arguments must outlive it.
GgufProbe ProbeOf(const ModelName& name, const Snapshot& snapshot);

// Fills the snapshot with the parts of one GGUF model under `prefix`, and returns their paths in order.
absl::StatusOr<std::vector<std::string>> GatherGguf(const ModelName& name, const std::string& prefix,
                                                    const Snapshot& snapshot);

// Refuses the weights file `base` if an adapter is beside it or in the folder `prefix`, unless `name` selects `base`
// explicitly.
absl::Status CheckNoAdapter(const ModelName& name, const std::string& prefix, const std::string& base,
                            const Listing& listing, const GgufProbe& probe);

}  // namespace gemcut::hub
