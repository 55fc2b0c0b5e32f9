// The GPU backend: from a planned module to the MLIR of every shader that some GPU may run.
#pragma once

#include "backends/gpu/matmul/schedule.h"
#include "backends/kernel/program.h"

namespace gemcut::gpu {

// A set of capabilities to generate shaders for, and the tiles that are worth trying with them, the tallest first.
struct Tier : Capabilities {
  std::vector<TileSize> tiles;
};

struct Tiers {
  std::vector<Tier> general;   // The best tier comes first, and every GPU has the last. A GPU runs only its best.
  std::vector<Tier> matrices;  // For linears and attention of many rows, which prefer these.
};

// Adds the module's kernels that are on a GPU. Gives a gpu.module for each of the target's shaders, in order.
mlir::OwningOpRef<mlir::ModuleOp> AddKernels(mlir::ModuleOp module, const Tiers& tiers, Program& program);

// Likewise for the probe kernels.
mlir::OwningOpRef<mlir::ModuleOp> AddProbes(mlir::MLIRContext& context, const Tiers& tiers, Program& program);

}  // namespace gemcut::gpu
