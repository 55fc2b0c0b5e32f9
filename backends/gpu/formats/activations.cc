#include "backends/gpu/formats/activations.h"

#include "backends/gpu/simt/bytes.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/kernel/quantization.h"

namespace gemcut::gpu {

Val SubblockAbsMax(Workgroup& workgroup, const Vals& x) {
  Val largest = I32(0);
  for (const Val value : x) largest = Max(largest, MagnitudeBits(value));
  return ClusterReduce(workgroup, largest, kernel::Max, kQuadsPerSubblock);
}

QuadSource::QuadSource(mlir::Value result) : value(result) {
  auto quantize = result.getDefiningOp<ir::QuantizeOp>();
  if (!quantize) return;
  auto rotation = quantize.getInput().getDefiningOp<ir::HadamardOp>();
  is_rotated = rotation != nullptr;
  value = is_rotated ? rotation.getInput() : quantize.getInput();
}

// Two stages of butterflies lie within a quad, and three between threads.
Vals QuadSource::Finish(Workgroup& workgroup, Vals x) const {
  if (!is_rotated) return x;
  x = {x[0] + x[1], x[0] - x[1], x[2] + x[3], x[2] - x[3]};
  x = {x[0] + x[2], x[1] + x[3], x[0] - x[2], x[1] - x[3]};
  for (int apart = 1; apart < kQuadsPerSubblock; apart *= 2) {
    const Val sign = Select(Equal(workgroup.thread() & apart, 0), Float(1), Float(-1));
    for (Val& own : x) own = FusedMultiplyAdd(own, sign, ShuffleXor(workgroup, own, apart));
  }
  for (Val& own : x) own = own * kernel::kHadamardFactor;
  return x;
}

// The index of a subblock's summary, in pairs of words.
Val Activations::SummaryAt(Val head_row, Val subblock) const {
  return head_row * (HeadRowWords(type_) / 2) + width_ / 8 + subblock;
}

Vals Activations::Fetch(Val head_row, Val subblock) const {
  if (is_quantized()) {
    const Val start = head_row * (HeadRowWords(type_) / 4);
    const Val first = start + subblock * 2;
    Vals words = memory_.Words(4, first);
    llvm::append_range(words, memory_.Words(4, first + 1));
    llvm::append_range(words, memory_.Words(2, SummaryAt(head_row, subblock)));
    return words;
  }
  const int count = width_ % 4 == 0 ? 4 : 1;
  const int64_t items = width_ / count;
  const Val start = head_row * items;
  Vals words;
  for (int i = 0; i < kSubblockInputs / count; ++i) {
    const Val item = subblock * (kSubblockInputs / count) + i;
    const bool may_be_past = width_ % kSubblockInputs != 0 && i * count >= width_ % kSubblockInputs;
    for (const Val x : memory_.Words(count, start + (may_be_past ? Min(item, items - 1) : item)))
      words.push_back(may_be_past ? Select(item < items, x, 0) : x);
  }
  return words;
}

Activations::Summary Activations::SummaryOf(llvm::ArrayRef<Val> fetched) {
  const Val sums = fetched[kQuadsPerSubblock + 1];
  const Val low = SignedField(sums, 0, 16);
  return {AsFloat(fetched[kQuadsPerSubblock]), {low, ShiftRightSigned(sums - low, 16)}};
}

Vals Activations::Floats(llvm::ArrayRef<Val> fetched, std::optional<Val> factor) const {
  Vals values;
  if (!is_quantized()) {
    for (const Val word : fetched) values.push_back(factor ? AsFloat(word) * *factor : AsFloat(word));
    return values;
  }
  const Val scale = factor ? SummaryOf(fetched).scale * *factor : SummaryOf(fetched).scale;
  for (const Val word : fetched.take_front(kQuadsPerSubblock)) {
    for (const Val code : SignedBytes(word)) values.push_back(code * scale);
  }
  return values;
}

void Activations::StoreQuad(Val head_row, Val quad, const Vals& x, Val in_bounds) const {
  if (is_quantized()) return Quantize(head_row, quad, x, in_bounds & (quad < width_ / 4));
  if (width_ % 4 == 0)
    return If(in_bounds & (quad < width_ / 4), [&] { memory_.Store(head_row * (width_ / 4) + quad, x); });
  for (int i = 0; i < 4; ++i) {
    const Val column = quad * 4 + i;
    If(in_bounds & (column < width_), [&] { memory_.Store(head_row * width_ + column, {x[i]}); });
  }
}

void Activations::Quantize(Val head_row, Val quad, const Vals& x, Val in_bounds) const {
  const Val bits = SubblockAbsMax(*workgroup_, x);
  const Val largest = AsFloat(bits);
  const Val scale = is_i8() ? AsFloat(Select(bits > 0x7F800000, bits, 0)) : Q8Scale(largest);
  const Val factor = is_i8() ? Float(1) : Q8Factor(largest);
  Vals codes(4);
  Val sum = I32(0);
  for (int i = 0; i < 4; ++i) {
    codes[i] = SignedField(RoundedBits(x[i] * factor), 0, 8);
    sum = sum + codes[i];
  }
  const Val sums = ClusterReduce(*workgroup_, sum << (quad & 4) * 4, Plus, kQuadsPerSubblock);
  If(in_bounds, [&] {
    const Val word = PackBytes(codes);
    memory_.Store(head_row * HeadRowWords(type_) + quad, {word});
    If(Equal(quad % kQuadsPerSubblock, 0),
       [&] { memory_.Store(SummaryAt(head_row, quad / kQuadsPerSubblock), {scale, sums}); });
  });
}

}  // namespace gemcut::gpu
