// Lays a compiled program out as a file.
#pragma once

#include "backends/cpu/program.h"
#include "runtime/platform/file.h"
#include "tools/compile/compile_module.h"

namespace gemcut {

// Streams the weights, so memory does not grow with the model. The same inputs give the same bytes.
// The programs are of one module, and share one copy of its weights.
absl::Status WriteArtifact(std::vector<cpu::Program> programs, const ArtifactContents& contents,
                           const ModuleOptions& options, AtomicFile& file);

}  // namespace gemcut
