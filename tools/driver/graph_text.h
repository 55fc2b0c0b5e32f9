// A module as the text of a dump, and back.
#pragma once

#include <set>

#include "mlir/IR/BuiltinOps.h"
#include "runtime/platform/status.h"

namespace gemcut {

// If `layers` is not empty, prints only their ops, weights and kernels. That text cannot be parsed again.
std::string GraphText(mlir::ModuleOp module, const std::set<int64_t>& layers = {});

// Parses and verifies a dump. An error gives the number of the line.
absl::StatusOr<mlir::OwningOpRef<mlir::ModuleOp>> ParseGraph(const std::filesystem::path& path,
                                                             mlir::MLIRContext& context);

}  // namespace gemcut
