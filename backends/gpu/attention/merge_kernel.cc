// Merges the splits of flash decoding. A cluster of threads takes one quad of the result, and each thread every few
// splits.
#include <bit>

#include "backends/gpu/attention/attention.h"
#include "backends/gpu/attention/kernels.h"
#include "backends/gpu/rowwise/row_values.h"
#include "backends/gpu/simt/clusters.h"

namespace gemcut::gpu {
namespace {

// The results of all the splits, as attention_parts gives them.
struct PartialResults {
  Memory accumulators, softmaxes;
  Val splits;
  int64_t heads, head_quads;
};

// The softmax state and one quad of accumulators, for one split or for several merged.
struct QuadState {
  Val running_max;
  Vals sums;  // The denominator and then the four accumulators, which all rescale alike.

  Val denominator() const { return sums.front(); }
  Vals Flat() const {
    Vals flat = {running_max};
    llvm::append_range(flat, sums);
    return flat;
  }
  static QuadState From(llvm::ArrayRef<Val> flat) { return {flat.front(), flat.drop_front()}; }
};

// A thread loads `batch` splits at once. One that has no keys has a denominator of 0, and its accumulators are
// unwritten.
Vals MergeQuad(Frame& frame, const PartialResults& results, Val quad, int cluster_size, int batch) {
  const Val first_head_row = frame.block() * results.splits * results.heads + quad / results.head_quads;
  const auto load = [&](Val split) {
    const Val head_row = first_head_row + Min(split, results.splits - 1) * results.heads;
    const Softmax softmax = Softmax::From(results.softmaxes.Floats(2, head_row));
    QuadState state = {softmax.running_max, {Select(split < results.splits, softmax.denominator, 0)}};
    llvm::append_range(state.sums,
                       results.accumulators.Floats(4, head_row * results.head_quads + quad % results.head_quads));
    return state;
  };
  const auto add_batch = [&](Val first, const Vals& carried) {
    QuadState merged = QuadState::From(carried);
    std::vector<QuadState> loaded;
    Val new_max = merged.running_max;
    for (int b = 0; b < batch; ++b)
      new_max = Max(new_max, loaded.emplace_back(load(first + b * cluster_size)).running_max);
    const Val rescale = RelativeExp(std::exchange(merged.running_max, new_max), new_max);
    for (const auto [i, sum] : llvm::enumerate(merged.sums)) {
      sum = sum * rescale;
      for (const QuadState& split : loaded) {
        const Val is_empty = Equal(split.denominator(), 0);
        sum = Select(is_empty, sum, FusedMultiplyAdd(split.sums[i], RelativeExp(split.running_max, new_max), sum));
      }
    }
    return merged.Flat();
  };
  const Vals zeros(5, Float(0));
  const QuadState start = {Softmax::Start().running_max, zeros};
  QuadState own = QuadState::From(
      Fold("split", frame.thread() % cluster_size, results.splits, cluster_size * batch, start.Flat(), add_batch));
  const Val rescale = RelativeExp(own.running_max, ClusterReduce(frame, own.running_max, kernel::Max, cluster_size));
  for (Val& sum : own.sums) sum = ClusterReduce(frame, sum * rescale, Plus, cluster_size);
  Vals result;
  for (const Val accumulator : llvm::drop_begin(own.sums)) result.push_back(accumulator / own.denominator());
  return result;
}

}  // namespace

Launch EmitSplitMerge(Frame& frame) {
  const AttentionShape shape(mlir::cast<ir::FlashAttentionOpInterface>(frame.graph().front()));
  const int64_t head_quads = shape.cache.getHeadDim() / 4, quads = shape.heads * head_quads;
  const PartialResults results = {SplitAccumulators(frame, shape), SplitSoftmaxes(frame, shape), frame.splits(),
                                  shape.heads, head_quads};
  const Val quad = frame.item() * frame.threads() + frame.thread();
  If(quad < quads, [&] {
    const Vals merged = MergeQuad(frame, results, quad, /*cluster_size=*/1, /*batch=*/2);
    frame.Result(0).Store(frame.block() * quads + quad, merged);
  });
  return {.items = CeilDiv(quads, frame.threads()), .work = 4 * frame.threads() * kWorkPerElement};
}

bool IsMergeKernel(mlir::Block& graph) {
  const auto merges = graph.getOps<ir::MergePartsOp>();
  if (!llvm::hasSingleElement(merges) || Frame::Count(*merges.begin()) % 4 != 0) return false;
  const auto size = [](mlir::Value value) { return ir::HeadCount(value.getType()) * Frame::Count(value); };
  const auto is_elementwise = [](mlir::Operation& op) {
    return op.hasTrait<ir::Pointwise>() || ir::IsRotationToQuantize(&op) ||
           mlir::isa<ir::MergePartsOp, ir::ReshapeOp, ir::QuantizeOp>(op);
  };
  const auto spans_row = [&](mlir::Value result) {
    return size(result) == size(*merges.begin()) && Frame::Count(result) % 4 == 0;
  };
  return llvm::all_of(graph.without_terminator(), is_elementwise) &&
         llvm::all_of(graph.getTerminator()->getOperands(), spans_row) &&
         llvm::all_of((*merges.begin())->getOperands(), llvm::IsaPred<mlir::BlockArgument>);
}

Launch EmitMergeKernel(Frame& frame) {
  constexpr int kBatch = 4;
  ir::MergePartsOp merge = *frame.graph().getOps<ir::MergePartsOp>().begin();
  const int64_t heads = ir::HeadCount(merge.getType()),
                splits = ir::HeadCount(merge.getAccumulators().getType()) / heads;
  const int64_t head_quads = Frame::Count(merge) / 4, quads = heads * head_quads;
  // A workgroup takes entire subblocks, since it may have to quantize them.
  const int cluster_size =
      std::min(static_cast<int>(std::bit_ceil<uint64_t>(CeilDiv(splits, kBatch))), frame.threads() / kQuadsPerSubblock);
  const int count = frame.threads() / cluster_size;
  const Val first = frame.item() * count;
  const PartialResults results = {frame.Argument(merge.getAccumulators()), frame.Argument(merge.getSoftmaxStats()),
                                  I32(splits), heads, head_quads};
  const Vals merged =
      MergeQuad(frame, results, Min(first + frame.thread() / cluster_size, quads - 1), cluster_size, kBatch);
  const Memory shared = frame.NewShared("splits", 4 * count);
  If(Equal(frame.thread() % cluster_size, 0), [&] { shared.Store(frame.thread() / cluster_size, merged); });
  frame.Barrier();

  RowValues values(frame, frame.block());
  values.Bind(merge, [&](Val index) { return shared.Float(index - first * 4); });
  const Val own = first + frame.thread();
  const Val end = Min(first + count, quads);
  const Val quad = Min(own, end - 1);
  for (const auto [index, result] : llvm::enumerate(frame.results())) {
    const QuadSource source(result);
    Vals x(4);
    for (int i = 0; i < 4; ++i) x[i] = values.At(source.value, quad * 4 + i);
    x = source.Finish(frame, x);
    const int64_t head_row_quads = Frame::Count(result) / 4;
    const Val head_row = frame.block() * (quads / head_row_quads) + quad / head_row_quads;
    Activations(frame, frame.Result(index), result.getType()).StoreQuad(head_row, quad % head_row_quads, x, own < end);
  }
  return {.items = CeilDiv(quads, count), .work = 4 * count * splits * kWorkPerElement};
}

}  // namespace gemcut::gpu
