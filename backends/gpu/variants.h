// The GPU backend: from a planned module to the MLIR of every shader that some GPU may run.
#pragma once

#include "backends/gpu/workgroup.h"
#include "backends/program.h"

namespace gemcut::gpu {

// The sets of abilities to generate for.
struct Tiers {
  std::vector<Abilities> general;   // The best first. Every GPU has the last.
  std::vector<Abilities> matrices;  // For linears and attention of many rows, which prefer these.
};

// Up to this many rows, a step runs shaders whose results do not depend on its other rows. That covers a round of
// guesses, so that speculation changes no token.
inline constexpr int kFewRows = 16;

// Adds the module's kernels that are on a GPU. Gives a gpu.module for each of the target's shaders, in order.
mlir::OwningOpRef<mlir::ModuleOp> AddKernels(mlir::ModuleOp module, const Tiers& tiers, Program& program);

// The same for the kernels of backends/probes.h.
mlir::OwningOpRef<mlir::ModuleOp> AddProbes(mlir::MLIRContext& context, const Tiers& tiers, Program& program);

}  // namespace gemcut::gpu
