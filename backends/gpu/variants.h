// The GPU backend: from a planned module to the MLIR of every shader that some GPU may run.
#pragma once

#include "backends/gpu/schedules.h"
#include "backends/kernel/program.h"

namespace gemcut::gpu {

// A set of abilities to generate for, and the tiles that are worth trying with them, the most rows first.
struct Tier : Abilities {
  std::vector<TileSize> tiles;
};

struct Tiers {
  std::vector<Tier> general;   // The best first. Every GPU has the last, and runs only the best that it has.
  std::vector<Tier> matrices;  // For linears and attention of many rows, which prefer these.
};

// Adds the module's kernels that are on a GPU. Gives a gpu.module for each of the target's shaders, in order.
mlir::OwningOpRef<mlir::ModuleOp> AddKernels(mlir::ModuleOp module, const Tiers& tiers, Program& program);

// The same for the kernels of backends/kernel/probes.h.
mlir::OwningOpRef<mlir::ModuleOp> AddProbes(mlir::MLIRContext& context, const Tiers& tiers, Program& program);

}  // namespace gemcut::gpu
