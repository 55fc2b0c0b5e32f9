// attention(q, cache)  =>  merge_parts(attention_parts(q, cache)), where a step has few rows.
// This is flash decoding (Dao et al., 2023). One row has only as many work items as the cache has heads, which for
// Gemma 3 1B is one. The splits of its keys go to different threads, and the merge joins the prologue of the next
// linear, so it costs no barrier.
#include "ir/dialect/parallelism.h"
#include "passes/rewriting.h"

namespace gemcut::passes {

mlir::LogicalResult SplitKeys(FuncOp entry) {
  const bool takes_prompts = TakesPrompts(ir::KindOf(entry));
  for (ir::AttentionOp attention : llvm::to_vector(entry.getOps<ir::AttentionOp>())) {
    const ir::CacheType cache = attention.getCache().getType();
    const int64_t width = ir::HeadCount(attention.getType()) * cache.getHeadDim();
    const int64_t splits = ir::IsOnGpu(attention) ? ir::GpuKeySplits(cache.getHeads(), cache.getWindow(), width)
                                                  : ir::KeySplits(cache.getHeads(), cache.getWindow());
    if (splits == 1 || (takes_prompts && !ir::IsWanted(attention))) continue;
    const mlir::RankedTensorType result = attention.getType();
    const auto with_splits = [&](int64_t elements) {
      return result.clone({mlir::ShapedType::kDynamic, splits * ir::HeadCount(result), elements});
    };
    mlir::OpBuilder builder(attention);
    const mlir::Location location = ir::NamedAfter(attention.getLoc(), attention, {".sums", ".weights"});
    auto split = ir::AttentionPartsOp::create(builder, location, {with_splits(cache.getHeadDim()), with_splits(2)},
                                              attention->getOperands(), attention->getAttrs());
    auto merge =
        ir::MergePartsOp::create(builder, attention.getLoc(), result, split.getAccumulators(), split.getSoftmaxStats());
    ir::CopyPlacement(attention, merge);
    attention.replaceAllUsesWith(merge.getResult());
    attention.erase();
  }
  return mlir::success();
}

}  // namespace gemcut::passes
