// Steps that several passes share.
#pragma once

#include "llvm/ADT/DenseSet.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "passes/passes.h"

namespace gemcut::passes {

// These three report each fusion that is made or declined, for `gemcut inspect --fusions`. A candidate is an op that a
// reader of the graph would expect to be fused.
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

// The op of type `Op` that defines `value`, or null if it is of another type or `value` has several readers.
template <typename Op>
Op SoleProducer(mlir::Value value) {
  return llvm::all_equal(value.getUsers()) ? value.getDefiningOp<Op>() : Op();
}

// Replaces `old` with a new op that keeps its location, layer and device.
template <typename Op, typename... Arguments>
Op Replace(mlir::PatternRewriter& rewriter, mlir::Operation* old, const Arguments&... arguments) {
  Op made = Op::create(rewriter, old->getLoc(), arguments...);
  ir::CopyPlacement(old, made);
  rewriter.replaceOp(old, made);
  return made;
}

// Applies the patterns until none matches, and erases the ops that they leave unused.
template <typename... Patterns>
mlir::LogicalResult ApplyPatterns(FuncOp entry) {
  mlir::RewritePatternSet patterns(entry.getContext());
  patterns.add<Patterns...>(entry.getContext());
  return mlir::applyPatternsGreedily(entry, std::move(patterns));
}

// The entry point's ops as they are now, in order, without its terminator.
std::vector<mlir::Operation*> OpsOf(FuncOp entry);

// The ops inside a gemcut.fused, or else `op` alone, and the values that those ops give as the results of `op`.
llvm::SmallVector<mlir::Operation*> InnerOps(mlir::Operation* op);
mlir::ValueRange InnerResults(mlir::Operation* op);

// The model's layers, without an assistant's.
int64_t CountLayers(mlir::Operation* module);

// Whether an op just before `point` can read `value`. It can read any weight, through HoistWeight.
bool IsAvailableAt(mlir::Value value, mlir::Operation* point);

// If `value` is a weight that is defined after `point`, moves its definition before it.
void HoistWeight(mlir::Value value, mlir::Operation* point);

// The matrices that a linear reads in any entry point of a module. Entry points share their weights, so a table may be
// multiplied in one and only gathered from in another.
class MultipliedMatrices {
 public:
  explicit MultipliedMatrices(mlir::Operation* module);
  bool Contains(mlir::Value matrix) const;

 private:
  llvm::DenseSet<mlir::Attribute> symbols_;
};

// Moves `ops`, which are in order and on one device, into a gemcut.fused that stands where the first of them did. Its
// results are the values that other ops read, and those in `kept`.
void Fuse(llvm::ArrayRef<mlir::Operation*> ops, llvm::ArrayRef<mlir::Value> kept = {});

}  // namespace gemcut::passes
