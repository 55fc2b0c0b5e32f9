// Merges the parts of attention. A team of threads takes one quad of the result, and each of them every few parts.
#include <bit>

#include "backends/gpu/attention/attention.h"
#include "backends/gpu/kernels.h"
#include "backends/gpu/simt/teams.h"

namespace gemcut::gpu {
namespace {

// What attention_parts gives for the workgroup's row.
struct PartialResults {
  Memory sums, softmaxes;
  Val parts;
  int64_t heads, head_quads;
};

// A thread loads `batch` parts at once. One that has no keys has a denominator of 0, and its sums were never written.
Vals MergeQuad(Frame& frame, const PartialResults& results, Val quad, int team, int batch) {
  const Val first_line = frame.block() * results.parts * results.heads + quad / results.head_quads;
  // The state is the running maximum, the denominator and the four sums.
  Vals state(6, Float(0));
  state[0] = Softmax::Start().running_max;
  state = Fold(frame.thread() % team, results.parts, team * batch, state, [&](Val first, Vals merged) {
    std::vector<Vals> parts(batch);
    Val top = merged[0];
    for (int b = 0; b < batch; ++b) {
      const Val part = first + b * team;
      const Val line = first_line + Min(part, results.parts - 1) * results.heads;
      parts[b] = results.softmaxes.Floats(2, line);
      parts[b][1] = Select(part < results.parts, parts[b][1], 0);
      llvm::append_range(parts[b], results.sums.Floats(4, line * results.head_quads + quad % results.head_quads));
      top = Max(top, parts[b][0]);
    }
    const Val rescale = RelativeExp(std::exchange(merged[0], top), top);
    for (int i = 1; i < 6; ++i) {
      merged[i] = merged[i] * rescale;
      for (const Vals& part : parts)
        merged[i] =
            Select(Equal(part[1], 0), merged[i], FusedMultiplyAdd(part[i], RelativeExp(part[0], top), merged[i]));
    }
    return merged;
  });
  const Val rescale = RelativeExp(state[0], Combine(frame, state[0], kernel::Max, team));
  for (int i = 1; i < 6; ++i) state[i] = Combine(frame, state[i] * rescale, Plus, team);
  return {state[2] / state[1], state[3] / state[1], state[4] / state[1], state[5] / state[1]};
}

}  // namespace

Launch EmitSplitMerge(Frame& frame) {
  mlir::Operation* op = &frame.graph().front();
  const AttentionShape shape(op);
  const int64_t head_quads = shape.cache.getHeadDim() / 4, quads = shape.heads * head_quads;
  const PartialResults results = {SplitValueSums(frame, shape), SplitSoftmaxes(frame, shape), frame.splits(),
                                  shape.heads, head_quads};
  const Val quad = frame.item() * frame.threads() + frame.thread();
  If(quad < quads, [&] {
    const Vals merged = MergeQuad(frame, results, quad, /*team=*/1, /*batch=*/2);
    frame.Result(0).Store(frame.block() * quads + quad, merged);
  });
  return {.items = CeilDiv(quads, frame.threads()), .work = 4 * frame.threads() * kWorkPerElement};
}

bool IsMergeKernel(mlir::Block& graph) {
  const auto merges = graph.getOps<ir::MergePartsOp>();
  if (!llvm::hasSingleElement(merges) || Frame::Count(*merges.begin()) % 4 != 0) return false;
  const auto size = [](mlir::Value value) { return ir::HeadCount(value.getType()) * Frame::Count(value); };
  const auto keeps_places = [](mlir::Operation& op) {
    return op.hasTrait<ir::Pointwise>() || mlir::isa<ir::MergePartsOp, ir::ReshapeOp, ir::QuantizeOp>(op);
  };
  const auto is_whole_row = [&](mlir::Value result) {
    return size(result) == size(*merges.begin()) && Frame::Count(result) % 4 == 0;
  };
  return llvm::all_of(graph.without_terminator(), keeps_places) &&
         llvm::all_of(graph.getTerminator()->getOperands(), is_whole_row) &&
         llvm::all_of((*merges.begin())->getOperands(), llvm::IsaPred<mlir::BlockArgument>);
}

Launch EmitMergeKernel(Frame& frame) {
  constexpr int kBatch = 4;
  ir::MergePartsOp merge = *frame.graph().getOps<ir::MergePartsOp>().begin();
  const int64_t heads = ir::HeadCount(merge.getType()),
                parts = ir::HeadCount(merge.getAccumulators().getType()) / heads;
  const int64_t head_quads = Frame::Count(merge) / 4, quads = heads * head_quads;
  // A workgroup has whole runs, which it may have to quantize.
  const int team =
      std::min(static_cast<int>(std::bit_ceil<uint64_t>(CeilDiv(parts, kBatch))), frame.threads() / kQuadsPerRun);
  const int count = frame.threads() / team;
  const Val first = frame.item() * count;
  const PartialResults results = {frame.Argument(merge.getAccumulators()), frame.Argument(merge.getSoftmaxStats()),
                                  I32(parts), heads, head_quads};
  const Vals merged = MergeQuad(frame, results, Min(first + frame.thread() / team, quads - 1), team, kBatch);
  const Memory shared = frame.Shared("", 4 * count);
  If(Equal(frame.thread() % team, 0), [&] { shared.Store(frame.thread() / team, merged); });
  frame.Barrier();

  RowValues values(frame, frame.block());
  values.Bind(merge, [&](Val index) { return shared.Float(index - first * 4); });
  const Val own = first + frame.thread();
  const Val end = Min(first + count, quads);
  const Val quad = Min(own, end - 1);
  for (const auto [index, result] : llvm::enumerate(frame.results())) {
    auto quantize = result.getDefiningOp<ir::QuantizeOp>();
    Vals x(4);
    for (int i = 0; i < 4; ++i) x[i] = values.At(quantize ? quantize.getInput() : result, quad * 4 + i);
    const int64_t line_quads = Frame::Count(result) / 4;
    const Val line = frame.block() * (quads / line_quads) + quad / line_quads;
    Activations(frame, frame.Result(index), result.getType()).StoreQuad(line, quad % line_quads, x, own < end);
  }
  return {.items = CeilDiv(quads, count), .work = 4 * count * parts * kWorkPerElement};
}

}  // namespace gemcut::gpu
