// Generates a module's shaders, and stores each in the language of one API.
#pragma once

#include "backends/dump.h"
#include "backends/gpu/variants.h"

namespace gemcut::gpu {

struct Language {
  Tiers tiers;
  std::string folder, extension;  // Of its dumps.
  // `kernel` is a gpu.module from Workgroup, and may be left empty.
  absl::StatusOr<std::string> (*translate)(mlir::Operation* kernel, const schema::ShaderT& shader);
};

absl::Status AddShaders(mlir::ModuleOp module, const Language& language, const Dump& dump, Program& program);

}  // namespace gemcut::gpu
