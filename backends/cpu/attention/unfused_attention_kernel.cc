// One product of attention, with its scores in memory. A work item takes one row and a few query heads.
#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/attention/page_products.h"
#include "backends/cpu/attention/visible_keys.h"

namespace gemcut::cpu {

using kernel::Broadcast;
using kernel::F32;
using kernel::For;

Grid EmitUnfusedAttentionKernel(Frame& frame) {
  auto op = mlir::cast<ir::AttentionOpInterface>(frame.graph().front());
  const ir::CacheType type = op.getCache().getType();
  const int64_t all_heads = ir::HeadCount(op.getInput().getType());
  const int64_t group = all_heads / type.getHeads();
  const PageProducts products(frame.target(), type, group);
  const int heads = products.heads();

  // Neighbouring items are rows of the same heads, so they reuse pages from the processor's cache.
  const Val row = frame.item() % frame.rows();
  const Val first_head = frame.item() / frame.rows() * heads;
  const RowOfKeys keys(frame, op, row);
  const RowMask& visible = keys.visible();
  const auto over_pages = [&](llvm::function_ref<void(Val first_key, Val page)> body) {
    For("first_key", visible.first() - visible.first() % kPageTokens, visible.end(), kPageTokens, [&](Val first_key) {
      body(first_key, keys.Page(first_key) + first_head / group * products.format().layout().head_bytes);
    });
  };
  const Val input = frame.ArgumentRow(op.getInput(), row);
  const Val output = frame.ResultRow(0, row);
  const Val score_stride = frame.keys() * 4;
  const int64_t head_bytes = type.getHeadDim() * 4;

  if (mlir::isa<ir::AttentionScoresOp>(op)) {
    const Val queries = frame.Allocate("queries", heads * head_bytes);
    products.format().PrepareQueries(input + first_head * head_bytes, heads, queries);
    const Val scores = output + first_head * score_stride;
    For("score", 0, frame.keys() * heads, kRowLanes, [&](Val i) { StoreAt(scores, i, Broadcast(F32(kRowLanes), 0)); });
    over_pages([&](Val first_key, Val page) {
      products.MultiplyKeys(page, 0, kPageTokens, queries, {scores + first_key * 4, score_stride});
      For("key", first_key, first_key + kPageTokens, kRowLanes, [&](Val key) {
        for (int h = 0; h < heads; ++h) {
          const Val head = scores + score_stride * h;
          StoreAt(head, key, Select(visible.Among(key), LoadAt(head, key, kRowLanes), 0));
        }
      });
    });
  } else {
    const Val sums = output + first_head * head_bytes;
    ForEachVector(heads * type.getHeadDim(), kRowLanes,
                  [&](Val i, int lanes) { StoreAt(sums, i, Broadcast(F32(lanes), 0)); });
    over_pages([&](Val first_key, Val page) {
      products.MultiplyValues(page, visible.FirstSlot(first_key), visible.EndSlot(first_key),
                              {input + first_head * score_stride + first_key * 4, score_stride}, sums,
                              [](int /*head*/, Val earlier, Val sum) { return earlier + sum; });
    });
  }
  return {.rows_per_item = 1, .items_per_block = all_heads / heads};
}

}  // namespace gemcut::cpu
