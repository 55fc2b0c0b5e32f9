// Reports each fusion that is made or declined, for `gemcut inspect --fusions`. A candidate is an op that a reader of
// the graph would expect to be fused.
#pragma once

#include "ir/dialect/dialect.h"

namespace gemcut::passes {

inline void Note(mlir::Operation* op, bool fused, const std::string& text) {
  const auto& listener = op->getContext()->getLoadedDialect<ir::GemcutDialect>()->on_decision;
  if (listener) listener(op, fused, text);
}

inline mlir::LogicalResult Fused(mlir::Operation* made, const std::string& what) {
  Note(made, /*fused=*/true, what);
  return mlir::success();
}

inline mlir::LogicalResult Decline(mlir::Operation* candidate, const std::string& why) {
  Note(candidate, /*fused=*/false, why);
  return mlir::failure();
}

}  // namespace gemcut::passes
