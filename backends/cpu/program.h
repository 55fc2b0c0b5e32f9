// The CPU backend: from a planned module to everything that an artifact stores for one target.
#pragma once

#include <string>
#include <vector>

#include "backends/cpu/target.h"
#include "backends/dump.h"
#include "mlir/IR/BuiltinOps.h"
#include "runtime/artifact/manifest_generated.h"

namespace gemcut::cpu {

struct Program {
  schema::TargetT target;  // Complete but for where the image and the weights lie in the file.
  std::string image;
  std::vector<mlir::Value> weights;  // What target.weights stand for, in order of first use.
};

absl::StatusOr<Program> GenerateProgram(mlir::ModuleOp module, const Target& target, const Dump& dump);

}  // namespace gemcut::cpu
