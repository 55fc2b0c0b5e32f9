// What `gemcut compile` says of the artifact that it made.
#pragma once

#include "runtime/artifact/artifact.h"

namespace gemcut::cli {

// Tells the user its size, the machines that can run it, and the defaults that it stores.
void NoticeArtifact(const Artifact& artifact);

}  // namespace gemcut::cli
