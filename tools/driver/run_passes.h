// Takes a module through the graph passes, from the stage that it records.
#pragma once

#include "passes/passes.h"
#include "runtime/platform/status.h"

namespace gemcut {

// The stages before and after the passes.
inline constexpr std::string_view kFrontendStage = "frontend";
inline constexpr std::string_view kKernelsStage = "kernels";

struct Decision {
  std::string entry, pass;
  std::string value;  // Empty if it is about the whole entry point.
  bool fused;
  std::string text;  // What fused, or why not.
};

struct PassOptions {
  std::span<const passes::GraphPass> pipeline = passes::Pipeline();
  std::string last_stage = {};  // Empty for all.
  // Writes the text to a file, and gives its path. Without it, that is a temporary file.
  std::function<absl::StatusOr<std::string>(const std::string& text)> keep_reproducer = {};
  // Both are optional. The first also gets the stage that the module starts at.
  std::function<absl::Status(std::string_view stage, std::string_view summary)> after_stage = {};
  std::function<void(Decision decision)> on_decision = {};
};

// If a pass fails or crashes, the module as it was before is left in a file that the error names.
absl::Status RunPasses(mlir::ModuleOp module, const PassOptions& options);

// A copy of a module of primitives, after the only pass that changes its results: quantize-activations. Kernels are
// checked against the reference interpreter's results for this graph.
mlir::OwningOpRef<mlir::ModuleOp> ReferenceGraph(mlir::ModuleOp primitives);

// Refuses any name but that of a pass, or of the two stages above.
absl::Status CheckStageName(std::string_view stage);

}  // namespace gemcut
