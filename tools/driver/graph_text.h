// Prints a graph as a dump. graph_reader.h reads it back.
#pragma once

#include <set>
#include <string>

#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

// The first line of a dump that has only some layers starts with this.
inline constexpr std::string_view kNarrowedMark = "// Only layers ";
// The last line of a whole dump starts with this, and goes on with its stage and some checksums.
inline constexpr std::string_view kStampMark = "// Checksums, which show any edit: ";

// Types and locations are aliases, and long lines are wrapped. With `layers`, it has only the ops of those.
std::string GraphText(mlir::ModuleOp module, const std::set<int64_t>& layers = {});

// What follows kStampMark.
struct Stamp {
  std::string stage;
  std::string graph;            // A checksum of the text before the stamp.
  std::string choices;          // A checksum of SettledChoices.
  std::string prefill, decode;  // Checksums of those entry points.
};
Stamp StampOf(mlir::ModuleOp module);

}  // namespace gemcut
