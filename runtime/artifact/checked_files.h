// Remembers, in the user's cache, the artifacts whose weights are known to be right, each until its file changes.
#pragma once

#include "runtime/artifact/artifact.h"

namespace gemcut {

// Artifact::CheckWeights, with its outcome remembered. Where nothing can be kept, nothing is.
absl::Status CheckAndRemember(const Artifact& artifact, const Artifact::Progress& progress);

// The same, unless the file is remembered to be right.
absl::Status CheckWeightsOnce(const Artifact& artifact, const Artifact::Progress& progress);

// For a file that this machine has just written.
void RememberAsRight(const Artifact& artifact);

}  // namespace gemcut
