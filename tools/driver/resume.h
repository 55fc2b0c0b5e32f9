// Resumes a compile from one of its dumps, which may have been edited by hand.
#pragma once

#include "frontend/checkpoint/checkpoint.h"
#include "tools/driver/compile_module.h"

namespace gemcut {

// Refuses a dump that does not suit the checkpoint. Sets the device and targets of `options` to those that it records.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> Resume(mlir::MLIRContext& context, const std::filesystem::path& dump,
                                                         const Checkpoint& checkpoint, ModuleOptions& options);

}  // namespace gemcut
