// The two products of attention as kernels of their own. A workgroup takes one head of one row.
#include "backends/gpu/attention/kernels.h"
#include "backends/gpu/formats/activations.h"
#include "backends/gpu/formats/cache_format.h"
#include "backends/gpu/simt/bytes.h"

namespace gemcut::gpu {

Launch EmitUnfusedAttentionKernel(Frame& frame) {
  auto op = mlir::cast<ir::AttentionOpInterface>(frame.graph().front());
  const int64_t heads = ir::HeadCount(op->getResult(0).getType());
  const CacheFormat format(frame, op.getCache());
  const VisibleKeys visible = KeysOfRow(frame, op, frame.block());
  const Memory input = frame.Argument(op.getInput());
  const Val sequence = frame.Argument(op.getSequences()).Word(frame.block());
  const Val cache_head = frame.item() / (heads / op.getCache().getType().getHeads());
  const Val head_row = frame.block() * heads + frame.item();
  const Val first_score = head_row * frame.keys();
  const auto head_of = [&](Val key) { return format.Head(sequence, key / kPageTokens, cache_head); };

  if (mlir::isa<ir::AttentionScoresOp>(op)) {
    const Memory staged = format.StageQueries(input, 1, [&](Val) { return head_row; });
    For("key", frame.thread(), frame.keys(), frame.threads(), [&](Val key) {
      const auto score = [&] {
        const Val head = head_of(key);
        return Fold("quad", 0, format.layout().quads, format.chunk_quads(), {Float(0)}, [&](Val quad, Vals sum) {
          const Vals elements = format.Decode(format.FetchKey(head, key % kPageTokens, quad, format.chunk_quads()));
          return Vals{
              AddProducts(sum[0], elements, staged.Floats(4 * format.chunk_quads(), quad / format.chunk_quads()))};
        });
      };
      const Vals scores = IfElse(visible.Has(key), score, {Float(0)});
      frame.Result(0).Store(first_score + key, scores);
    });
  } else {
    For("quad", frame.thread(), format.layout().quads, frame.threads(), [&](Val quad) {
      const Vals sums = Fold("key", visible.first, visible.end(), 1, Vals(4, Float(0)), [&](Val key, Vals so_far) {
        const Val probability = input.Float(first_score + key);
        const Val head = head_of(key);
        const Vals values = format.Decode(format.FetchValue(head, key % kPageTokens, quad));
        for (int i = 0; i < 4; ++i) so_far[i] = FusedMultiplyAdd(probability, values[i], so_far[i]);
        return so_far;
      });
      Activations(frame, frame.Result(0), op->getResult(0).getType()).StoreQuad(head_row, quad, sums, quad >= 0);
    });
  }
  return {.items = heads, .work_per_key = format.layout().quads * 64};
}

}  // namespace gemcut::gpu
