// Remembers, in the user's cache, the artifacts whose weights are known to be right, each until its file changes.
#pragma once

#include "runtime/artifact/artifact.h"

namespace gemcut {

// Artifact::CheckWeights, with its outcome remembered. Without a writable cache, it only checks.
absl::Status CheckAndRemember(const Artifact& artifact, const Artifact::Progress& progress);

// Does the same, unless the file is remembered to be right.
absl::Status CheckWeightsOnce(const Artifact& artifact, const Artifact::Progress& progress);

// Skips the check, for a file that this machine has just written.
void RememberAsRight(const Artifact& artifact);

}  // namespace gemcut
