// Writes a planned module's entry points as the flat lists that the runtime walks.
#pragma once

#include "backends/kernel/program.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

// Fills in the entry points, caches and weights of a program that has all its kernels.
//
// A dispatch's bindings are its kernel's arguments, each cache followed by its page table, and then its results but for
// caches.
void ListDispatches(mlir::ModuleOp module, Program& program);

}  // namespace gemcut
