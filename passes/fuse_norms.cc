#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// x * rsqrt(mean(x * x) + epsilon)  =>  rms_norm(x, epsilon)
struct FuseRmsNorm : mlir::OpRewritePattern<ir::MulOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::MulOp scaled, mlir::PatternRewriter& rewriter) const override {
    auto root = SoleProducer<ir::RsqrtOp>(scaled.getRhs());
    auto guarded = root ? SoleProducer<ir::ShiftOp>(root.getInput()) : nullptr;
    auto mean = guarded ? SoleProducer<ir::MeanOp>(guarded.getInput()) : nullptr;
    auto square = mean ? SoleProducer<ir::MulOp>(mean.getInput()) : nullptr;
    if (!square) return rewriter.notifyMatchFailure(scaled, "not a norm, or an intermediate is needed elsewhere");
    const mlir::Value x = scaled.getLhs();
    if (square.getLhs() != x || square.getRhs() != x) {
      return rewriter.notifyMatchFailure(scaled, "the mean is not of the squares of what it scales");
    }
    rewriter.replaceOpWithNewOp<ir::RmsNormOp>(scaled, x.getType(), x, nullptr, guarded.getAmountAttr());
    return mlir::success();
  }
};

// rms_norm(x) * gain  =>  rms_norm(x, gain)
struct FuseGain : mlir::OpRewritePattern<ir::MulOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::MulOp gained, mlir::PatternRewriter& rewriter) const override {
    auto norm = SoleProducer<ir::RmsNormOp>(gained.getLhs());
    if (!norm || norm.getGain())
      return rewriter.notifyMatchFailure(gained, "not a bare norm, or it is needed elsewhere");
    const mlir::Value gain = gained.getRhs();
    if (!ir::IsWeight(gain.getType()) || ir::LastAxis(gain.getType()) != ir::LastAxis(norm.getType())) {
      return rewriter.notifyMatchFailure(gained, "not times a gain");
    }
    rewriter.replaceOpWithNewOp<ir::RmsNormOp>(gained, norm.getType(), norm.getInput(), gain, norm.getEpsilonAttr());
    return mlir::success();
  }
};

// rms_norm(x - mean(x), gain) + bias  =>  layer_norm(x, gain, bias)
struct FuseLayerNorm : mlir::OpRewritePattern<ir::AddOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::AddOp biased, mlir::PatternRewriter& rewriter) const override {
    auto norm = SoleProducer<ir::RmsNormOp>(biased.getLhs());
    auto centred = norm ? SoleProducer<ir::SubOp>(norm.getInput()) : nullptr;
    auto mean = centred ? SoleProducer<ir::MeanOp>(centred.getRhs()) : nullptr;
    if (!mean) return rewriter.notifyMatchFailure(biased, "not a norm, or an intermediate is needed elsewhere");
    if (!norm.getGain() || biased.getRhs().getType() != norm.getGain().getType()) {
      return rewriter.notifyMatchFailure(biased, "what is added is not a bias");
    }
    const mlir::Value x = centred.getLhs();
    if (mean.getInput() != x) return rewriter.notifyMatchFailure(biased, "the mean is of another value");
    rewriter.replaceOpWithNewOp<ir::LayerNormOp>(biased, x.getType(), x, norm.getGain(), biased.getRhs(),
                                                 norm.getEpsilonAttr());
    return mlir::success();
  }
};

}  // namespace

mlir::LogicalResult FuseNorms(FuncOp entry) {
  mlir::RewritePatternSet patterns(entry.getContext());
  patterns.add<FuseRmsNorm, FuseGain, FuseLayerNorm>(entry.getContext());
  return ApplyPatterns(entry, std::move(patterns));
}

}  // namespace gemcut::passes
