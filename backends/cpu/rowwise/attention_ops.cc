// The row-wise ops around attention: the KV cache write, the mask, the softmax and the merging of splits.
#include <limits>

#include "backends/cpu/attention/cache_format.h"
#include "backends/cpu/attention/online_softmax.h"
#include "backends/cpu/attention/visible_keys.h"
#include "backends/cpu/rowwise/row_ops.h"
#include "backends/kernel/math.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::For;

}  // namespace

void RowEmitter::EmitCacheWrite(ir::CacheWriteOp op) {
  const CacheFormat format(frame_.target(), op.getType());
  const Val keys = AddressOf(op.getKeys());
  const Val values = AddressOf(op.getValues());
  const Val position = LoadIndex(AddressOf(op.getPositions()));
  const Val slot = position % kPageTokens;
  const Val page = frame_.Page(op.getCache(), LoadIndex(AddressOf(op.getSequences())), position - slot);
  ForEachHead(op.getKeys(), [&](Val head) {
    const Val start = head * HeadBytes(op.getKeys());
    format.Write(page + head * format.layout().head_bytes, slot, keys + start, values + start);
  });
}

void RowEmitter::EmitMask(ir::MaskOp op) {
  const Val input = AddressOf(op.getInput());
  const auto until = op.getUntil() ? std::optional(LoadIndex(AddressOf(op.getUntil()))) : std::nullopt;
  const RowMask visible(LoadIndex(AddressOf(op.getPositions())), until, static_cast<int64_t>(op.getWindow()));
  const Val output = Place(op);
  ForEachHead(op, [&](Val head) {
    const Val start = head * HeadBytes(op);
    For("key", 0, frame_.keys(), kRowLanes, [&](Val key) {
      StoreAt(output + start, key, Select(visible.Among(key), LoadAt(input + start, key, kRowLanes), kMinusInfinity));
    });
  });
}

// Masked keys add exact zeros, so the result does not depend on how many keys the step has.
void RowEmitter::EmitSoftmax(ir::SoftmaxOp op) {
  const Val input = AddressOf(op.getInput());
  const Val output = Place(op);
  const auto over_keys = [&](double initial, llvm::function_ref<Val(Val key, Val carried)> body) {
    return kernel::Fold("key", 0, frame_.keys(), kRowLanes, {kernel::Broadcast(F32(kRowLanes), initial)},
                        [&](Val key, Vals carried) { return Vals{body(key, carried[0])}; })[0];
  };
  ForEachHead(op, [&](Val head) {
    const Val x = input + head * HeadBytes(op);
    const Val y = output + head * HeadBytes(op);
    const auto raise = [&](Val key, Val max) { return Max(max, LoadAt(x, key, kRowLanes)); };
    const Val max = Reduce(over_keys(kMinusInfinity, raise), kernel::Max);
    const Val denominator = Sum(over_keys(0, [&](Val key, Val sum) {
      const Val probability = Exp(LoadAt(x, key, kRowLanes) - max);
      StoreAt(y, key, probability);
      return sum + probability;
    }));
    For("key", 0, frame_.keys(), kRowLanes, [&](Val key) { StoreAt(y, key, LoadAt(y, key, kRowLanes) / denominator); });
  });
}

void RowEmitter::EmitMergeParts(ir::MergePartsOp op) {
  const int64_t heads = Heads(op);
  const OnlineSoftmax splits(frame_.target(), Width(op), AddressOf(op.getAccumulators()),
                             AddressOf(op.getSoftmaxStats()));
  const Val stats = frame_.Allocate("stats", heads * OnlineSoftmax::kStatsBytes);
  const OnlineSoftmax result(frame_.target(), Width(op), Place(op), stats);
  result.Clear(heads);
  For("first_head", 0, Heads(op.getAccumulators()), heads,
      [&](Val first_head) { result.Add(splits.From(first_head), heads); });
  result.Finish(heads);
}

}  // namespace gemcut::cpu
