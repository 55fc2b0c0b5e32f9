// The files in which sentence-transformers says how a folder's encoder gives one vector for a text.
#pragma once

#include <filesystem>
#include <vector>

#include "frontend/checkpoint/checkpoint.h"

namespace gemcut {

// For an encoder, fills config.embedding, adds the Dense modules' tensors, and lowers config.context_length to the
// length that the model was trained on. Returns the paths of the JSON files that it consulted, whether or not they
// exist.
absl::StatusOr<std::vector<std::filesystem::path>> ReadSentenceModules(Checkpoint& checkpoint);

}  // namespace gemcut
