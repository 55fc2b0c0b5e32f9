// Brings files from the hub into a snapshot, resuming and verifying each.
#pragma once

#include <string>
#include <vector>

#include "frontend/hub/remote.h"
#include "frontend/hub/store.h"

namespace gemcut::hub {

// One commit's folder in the cache. Every path is one of the listing's.
struct Snapshot {
  std::filesystem::path folder() const { return store.Snapshot(listing.commit); }

  // Returns the path of an intact cached copy, or an empty path.
  absl::StatusOr<std::filesystem::path> Find(const std::string& path) const;
  // Downloads or links the files into the folder.
  absl::Status Fill(const std::vector<std::string>& paths) const;
  // Extends `start` to at least the first `size` bytes of a file, which no checksum covers. Needs the remote.
  absl::Status ReadStart(const std::string& path, int64_t size, std::string& start) const;

  const Store& store;
  const Listing& listing;
  const FetchOptions& options;
  Remote* remote = nullptr;  // If null, an uncached file is NotFound.
};

}  // namespace gemcut::hub
