// What the tests of every backend need: the interpreter, modules to and from text, and the passes.
#pragma once

#include <string>
#include <string_view>

#include "backends/reference/interpreter.h"
#include "mlir/IR/OwningOpRef.h"
#include "tests/support/testing.h"

namespace gemcut {

using Module = mlir::OwningOpRef<mlir::ModuleOp>;

// Has the dialects loaded, and lasts as long as the program.
mlir::MLIRContext* TestContext();

// Both throw on a failure, which fails the test.
Module Parse(const std::string& text);
void RunPass(mlir::ModuleOp module, std::string_view name);

// With locations, as in a dump.
std::string Print(mlir::ModuleOp module);

}  // namespace gemcut
