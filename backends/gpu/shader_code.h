// Stores each shader in the language of one API.
#pragma once

#include "backends/gpu/variants.h"
#include "backends/kernel/dump.h"

namespace gemcut::gpu {

struct Language {
  std::string folder, extension;  // These name its dumps.
  // `kernel` is a gpu.module from Workgroup, and may be left empty.
  absl::StatusOr<std::string> (*translate)(mlir::Operation* kernel, const schema::ShaderT& shader);
};

// `code` is from AddKernels or AddProbes.
absl::Status AddShaders(mlir::ModuleOp code, const Language& language, const Dump& dump, Program& program);

}  // namespace gemcut::gpu
