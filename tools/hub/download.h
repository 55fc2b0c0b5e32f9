// Brings files from the hub into a snapshot, resuming and verifying each.
#pragma once

#include <string>
#include <vector>

#include "tools/hub/remote.h"
#include "tools/hub/store.h"

namespace gemcut::hub {

// Makes each of `paths`, which are in `listing`, appear in its snapshot. Without a `remote`, only blobs that the cache
// already has can be used, and any other is NotFound.
absl::Status FillSnapshot(const Store& store, const Remote* remote, const Listing& listing,
                          const std::vector<std::string>& paths, const Progress& progress);

}  // namespace gemcut::hub
