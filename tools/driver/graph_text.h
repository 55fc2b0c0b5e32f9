// A module as the text of a dump, and back.
#pragma once

#include <set>

#include "mlir/IR/BuiltinOps.h"
#include "runtime/platform/status.h"

namespace gemcut {

// With any `layers`, only their ops and the weights and kernels that those use, which no longer parses.
std::string GraphText(mlir::ModuleOp module, const std::set<int64_t>& layers = {});

// The module is verified. An error quotes the line.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseGraph(const std::filesystem::path& path,
                                                             mlir::MLIRContext& context);

}  // namespace gemcut
