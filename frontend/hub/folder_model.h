// A model as transformers or Mistral saves it: a config, safetensors weights and a tokenizer.
#pragma once

#include <string>
#include <vector>

#include "frontend/hub/download.h"

namespace gemcut::hub {

// In both functions, `prefix` is empty for the repository's root, or else a folder's path with a trailing slash.

bool HasFolderModel(const Listing& listing, const std::string& prefix);

// Fills the snapshot with the files that the readers open, and returns their paths. If there is no such model, the
// error says what is there instead.
absl::StatusOr<std::vector<std::string>> GatherFolder(const ModelName& name, const std::string& prefix,
                                                      const Snapshot& snapshot);

}  // namespace gemcut::hub
