// From the MLIR of a shader to Metal's shading language, op by op.
#pragma once

#include "mlir/IR/Operation.h"
#include "runtime/artifact/manifest_generated.h"
#include "runtime/platform/status.h"

namespace gemcut::metal {

// Gives a kernel as runtime/artifact/format.h describes it. A buffer that the shader does not write is `const`.
absl::StatusOr<std::string> Print(mlir::Operation* kernel, const schema::ShaderT& shader, bool uses_names);

}  // namespace gemcut::metal
