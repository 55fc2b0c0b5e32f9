// Two ways from the MLIR of a shader to Metal's shading language. Both give a kernel as runtime/artifact/format.h
// describes it.
#pragma once

#include "mlir/IR/Operation.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/status.h"

namespace gemcut::metal {

// Translates through SPIRV-Cross, which cannot express cooperative matrices. `kernel` is left empty.
absl::StatusOr<std::string> ThroughSpirv(mlir::Operation* kernel, const schema::ShaderT& shader);

// Prints the source directly, op by op.
absl::StatusOr<std::string> Print(mlir::Operation* kernel, const schema::ShaderT& shader);

}  // namespace gemcut::metal
