#include "passes/rewriting.h"

namespace gemcut::passes {
namespace {

// x * rsqrt(mean(x * x) + epsilon)  =>  rms_norm(x, epsilon)
struct FuseRmsNorm : mlir::OpRewritePattern<ir::MulOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::MulOp scaled, mlir::PatternRewriter& rewriter) const override {
    if (!scaled.getRhs().getDefiningOp<ir::RsqrtOp>()) return mlir::failure();
    auto root = SoleProducer<ir::RsqrtOp>(scaled.getRhs());
    auto guarded = root ? SoleProducer<ir::ShiftOp>(root.getInput()) : nullptr;
    auto mean = guarded ? SoleProducer<ir::MeanOp>(guarded.getInput()) : nullptr;
    auto square = mean ? SoleProducer<ir::MulOp>(mean.getInput()) : nullptr;
    if (!square) return Decline(scaled, "not a norm, or an intermediate is needed elsewhere");
    const mlir::Value x = scaled.getLhs();
    if (square.getLhs() != x || square.getRhs() != x) {
      return Decline(scaled, "the mean is not of the squares of what it scales");
    }
    auto norm = Replace<ir::RmsNormOp>(rewriter, scaled, x.getType(), x, nullptr, guarded.getAmountAttr());
    return Fused(norm, "square, mean, shift, rsqrt, mul");
  }
};

// rms_norm(x) * gain  =>  rms_norm(x, gain)
struct FuseGain : mlir::OpRewritePattern<ir::MulOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::MulOp gained, mlir::PatternRewriter& rewriter) const override {
    if (!gained.getLhs().getDefiningOp<ir::RmsNormOp>()) return mlir::failure();
    auto norm = SoleProducer<ir::RmsNormOp>(gained.getLhs());
    if (!norm || norm.getGain()) return Decline(gained, "the norm has a gain already, or is needed elsewhere");
    const mlir::Value gain = gained.getRhs();
    if (!ir::IsWeight(gain.getType()) || ir::LastAxis(gain.getType()) != ir::LastAxis(norm.getType())) {
      return Decline(gained, "the factor is not a weight of the norm's width");
    }
    return Fused(Replace<ir::RmsNormOp>(rewriter, gained, norm.getType(), norm.getInput(), gain, norm.getEpsilonAttr()),
                 "rms_norm, gain");
  }
};

// rms_norm(x - mean(x), gain) + bias  =>  layer_norm(x, gain, bias)
struct FuseLayerNorm : mlir::OpRewritePattern<ir::AddOp> {
  using Base::Base;

  mlir::LogicalResult matchAndRewrite(ir::AddOp biased, mlir::PatternRewriter& rewriter) const override {
    auto candidate = biased.getLhs().getDefiningOp<ir::RmsNormOp>();
    if (!candidate || !candidate.getInput().getDefiningOp<ir::SubOp>()) return mlir::failure();
    auto norm = SoleProducer<ir::RmsNormOp>(biased.getLhs());
    auto centred = norm ? SoleProducer<ir::SubOp>(norm.getInput()) : nullptr;
    auto mean = centred ? SoleProducer<ir::MeanOp>(centred.getRhs()) : nullptr;
    if (!mean) return Decline(biased, "not a norm, or an intermediate is needed elsewhere");
    if (!norm.getGain() || biased.getRhs().getType() != norm.getGain().getType()) {
      return Decline(biased, "what is added is not a bias");
    }
    const mlir::Value x = centred.getLhs();
    if (mean.getInput() != x) return Decline(biased, "the mean is of another value");
    auto layer_norm = Replace<ir::LayerNormOp>(rewriter, biased, x.getType(), x, norm.getGain(), biased.getRhs(),
                                               norm.getEpsilonAttr());
    return Fused(layer_norm, "mean, sub, rms_norm, bias");
  }
};

}  // namespace

mlir::LogicalResult FuseNorms(FuncOp entry) { return ApplyPatterns<FuseRmsNorm, FuseGain, FuseLayerNorm>(entry); }

}  // namespace gemcut::passes
