#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// If `scores` is cap * tanh(x / cap), returns the cap and steps `scores` back to x.
mlir::FloatAttr PeelCap(mlir::Value& scores) {
  auto outer = SoleProducer<ir::ScaleOp>(scores);
  auto tanh = outer ? SoleProducer<ir::TanhOp>(outer.getInput()) : nullptr;
  auto inner = tanh ? SoleProducer<ir::ScaleOp>(tanh.getInput()) : nullptr;
  if (!inner || inner.amount() != 1 / outer.amount()) return nullptr;
  scores = inner.getInput();
  return outer.getAmountAttr();
}

// values(softmax(mask(cap(scores(q, cache) * scale))), cache)  =>  attention(q, cache, scale, cap)
// The scores, which grow with the context, are never written to memory.
struct FuseFlashAttention : mlir::OpRewritePattern<ir::AttentionValuesOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::AttentionValuesOp values, mlir::PatternRewriter& rewriter) const override {
    auto softmax = SoleProducer<ir::SoftmaxOp>(values.getInput());
    auto mask = softmax ? SoleProducer<ir::MaskOp>(softmax.getInput()) : nullptr;
    if (!mask) return Decline(values, "not a masked softmax, or it is needed elsewhere");
    mlir::Value uncapped = mask.getInput();
    const mlir::FloatAttr cap = PeelCap(uncapped);
    auto scale = SoleProducer<ir::ScaleOp>(uncapped);
    auto scores = scale ? SoleProducer<ir::AttentionScoresOp>(scale.getInput()) : nullptr;
    if (!scores) return Decline(values, "not scaled scores, or they are needed elsewhere");
    if (scores.getCache() != values.getCache()) {
      return Decline(values, "the keys and the values come from different caches");
    }
    if (scores.getPositions() != values.getPositions() || mask.getPositions() != values.getPositions() ||
        scores.getSequences() != values.getSequences() || scores.getUntil() != values.getUntil() ||
        mask.getUntil() != values.getUntil()) {
      return Decline(values, "the steps disagree on where the rows are");
    }
    if (std::cmp_not_equal(mask.getWindow(), values.getCache().getType().getWindow())) {
      return Decline(values, "the mask's window is not the cache's");
    }
    auto attention = Replace<ir::AttentionOp>(rewriter, values, values.getType(), scores.getInput(), values.getCache(),
                                              values.getPositions(), values.getSequences(), values.getUntil(),
                                              scale.getAmountAttr(), cap);
    return Fused(attention, cap ? "scores, scale, cap, mask, softmax, values" : "scores, scale, mask, softmax, values");
  }
};

}  // namespace

mlir::LogicalResult FuseAttention(FuncOp entry) { return ApplyPatterns<FuseFlashAttention>(entry); }

}  // namespace gemcut::passes
