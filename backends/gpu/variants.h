// The GPU backend: from a planned module to the code of every shader that some GPU may run.
#pragma once

#include "backends/gpu/matmul/schedule.h"
#include "backends/kernel/dump.h"
#include "backends/kernel/program.h"

namespace gemcut::gpu {

// A set of capabilities to generate shaders for, and the tiles that are worth trying with them, the tallest first.
struct Tier : Capabilities {
  std::vector<TileSize> tiles;

  // Its name, such as f16_8x8x8_by32, starts those of its schedules, from which the runtime knows their factors.
  Tier WithMatrices(MatrixShape shape, int subgroup_size, int threads, std::vector<TileSize> tiles) const;
};

struct Tiers {
  std::vector<Tier> general;   // The best tier comes first, and every GPU has the last. A GPU runs only its best.
  std::vector<Tier> matrices;  // For linears and attention of many rows, which prefer these.
};

struct Translation {
  std::string code;  // What the artifact stores. It has no names, so that more shaders are equal.
  std::function<std::string(const std::string& header)> listing;  // The same for a dump, with the header and names.
};

// The language in which one API takes its shaders.
struct Language {
  std::string folder, extension;  // These name its dumps.
  // `kernel` is a gpu.module from Workgroup, and may be left empty.
  absl::StatusOr<Translation> (*translate)(mlir::Operation* kernel, const schema::ShaderT& shader);
};

// Adds the module's kernels that are on a GPU, with the code of their shaders.
absl::Status AddKernels(mlir::ModuleOp module, const Tiers& tiers, const Language& language, const Dump& dump,
                        Program& program);

// Likewise for the probe kernels.
absl::Status AddProbes(mlir::MLIRContext& context, const Tiers& tiers, const Language& language, Program& program);

}  // namespace gemcut::gpu
