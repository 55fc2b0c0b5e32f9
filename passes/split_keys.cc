// attention(q, cache)  =>  merge_parts(attention_parts(q, cache)), where a step has few rows.
// One row has only as many pieces of work as the cache has heads, which for Gemma 3 1B is one. The parts of its keys go
// to different threads, and the merge joins the prologue of the next linear, so it costs no barrier.
#include "ir/dialect/key_parts.h"
#include "passes/rewriting.h"

namespace gemcut::passes {

mlir::LogicalResult SplitKeys(FuncOp entry) {
  const bool takes_prompts = entry.getName() == "prefill" || entry.getName() == "embed";
  for (ir::AttentionOp whole : llvm::to_vector(entry.getOps<ir::AttentionOp>())) {
    const ir::CacheType cache = whole.getCache().getType();
    const int64_t width = ir::HeadCount(whole.getType()) * cache.getHeadDim();
    const int64_t parts = ir::IsOnGpu(whole) ? ir::GpuKeyParts(cache.getHeads(), cache.getWindow(), width)
                                             : ir::KeyParts(cache.getHeads(), cache.getWindow());
    if (parts == 1 || (takes_prompts && !ir::IsWanted(whole))) continue;
    const mlir::RankedTensorType result = whole.getType();
    const auto with_parts = [&](int64_t elements) {
      return result.clone({mlir::ShapedType::kDynamic, parts * ir::HeadCount(result), elements});
    };
    mlir::OpBuilder builder(whole);
    const mlir::Location location = ir::NamedAfter(whole.getLoc(), whole, {".sums", ".weights"});
    auto split = ir::AttentionPartsOp::create(builder, location, {with_parts(cache.getHeadDim()), with_parts(2)},
                                              whole->getOperands(), whole->getAttrs());
    auto merge = ir::MergePartsOp::create(builder, whole.getLoc(), result, split.getSums(), split.getWeights());
    ir::SetOnGpu(merge, ir::IsOnGpu(whole));
    whole.replaceAllUsesWith(merge.getResult());
    whole.erase();
  }
  return mlir::success();
}

}  // namespace gemcut::passes
