// Lays a compiled program out as a file.
#pragma once

#include "backends/program.h"
#include "runtime/platform/file.h"
#include "tools/compile/compile_module.h"

namespace gemcut {

// Streams the weights, so memory does not grow with the model. The same inputs give the same bytes.
// The programs are of one model, and share the weights that they lay out alike.
absl::Status WriteArtifact(std::vector<Program> programs, const ArtifactContents& contents,
                           const ModuleOptions& options, AtomicFile& file);

// The manifest that the artifact would have, but for its sections, which are empty.
absl::Status WriteManifestAlone(std::vector<Program> programs, const ArtifactContents& contents, AtomicFile& file);

}  // namespace gemcut
