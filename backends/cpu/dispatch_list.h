// Writes a planned module's entry points as the flat lists that the runtime walks.
#pragma once

#include "backends/cpu/frame.h"
#include "backends/cpu/program.h"
#include "llvm/ADT/StringMap.h"

namespace gemcut::cpu {

struct EmittedKernel {
  uint32_t number;
  Grid grid;
};
using KernelIndex = llvm::StringMap<EmittedKernel>;

// Fills in the program's entry points, caches and weights.
void ListDispatches(mlir::ModuleOp module, const KernelIndex& kernels, Program& program);

}  // namespace gemcut::cpu
