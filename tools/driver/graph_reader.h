// Reads a dump, which may have been edited.
#pragma once

#include <filesystem>

#include "mlir/IR/BuiltinOps.h"
#include "runtime/platform/status.h"

namespace gemcut {

struct ParsedGraph {
  std::string name;  // For errors.
  // It is verified. If it was edited, it has the attribute gemcut.edited, and nothing that is unused.
  mlir::OwningOpRef<mlir::ModuleOp> module;
  llvm::DenseMap<mlir::Operation*, unsigned> lines;
  std::string edited_alone = {};  // "prefill" or "decode", if the other is as it was.

  template <typename... Parts>
  absl::Status ErrorAt(mlir::Operation* op, const Parts&... parts) const {
    return Invalid("at line ", lines.lookup(op), " of ", name, ", ", parts...);
  }
};

// Refuses an edit that would have no effect.
absl::StatusOr<ParsedGraph> ParseGraph(std::string_view text, const std::string& name, mlir::MLIRContext& context);
absl::StatusOr<ParsedGraph> ReadGraph(const std::filesystem::path& path, mlir::MLIRContext& context);

}  // namespace gemcut
