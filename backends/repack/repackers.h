// Lets the targets of an artifact share one copy of each matrix.
#pragma once

#include "backends/artifact/writer.h"
#include "backends/kernel/dump.h"

namespace gemcut::repack {

// Gives a repacking to each of a GPU's matrices that a program for the CPU has too, and puts the CPU's in its place
// among the program's weights. Returns their kernels for each architecture, or nothing if there is no such matrix.
absl::StatusOr<std::vector<Repacker>> ShareWeights(std::vector<Program>& programs,
                                                   llvm::function_ref<Dump(const std::string& architecture)> dump_for);

}  // namespace gemcut::repack
