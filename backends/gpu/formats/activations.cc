#include "backends/gpu/formats/activations.h"

#include "backends/gpu/simt/bytes.h"
#include "backends/gpu/simt/teams.h"
#include "backends/kernel/math.h"

namespace gemcut::gpu {

Val LargestOfRun(Workgroup& workgroup, const Vals& x) {
  Val largest = I32(0);
  for (const Val value : x) largest = Max(largest, MagnitudeBits(value));
  return Combine(workgroup, largest, kernel::Max, kQuadsPerRun);
}

// In pairs of words.
Val Activations::SummaryAt(Val line, Val run) const { return line * (LineWords(type_) / 2) + width_ / 8 + run; }

Vals Activations::Fetch(Val line, Val run) const {
  if (is_quantized()) {
    const Val start = line * (LineWords(type_) / 4);
    const Val first = start + run * 2;
    Vals words = memory_.Words(4, first);
    llvm::append_range(words, memory_.Words(4, first + 1));
    llvm::append_range(words, memory_.Words(2, SummaryAt(line, run)));
    return words;
  }
  const int count = width_ % 4 == 0 ? 4 : 1;
  const int64_t items = width_ / count;
  const Val start = line * items;
  Vals words;
  for (int i = 0; i < kRunInputs / count; ++i) {
    const Val item = run * (kRunInputs / count) + i;
    const bool may_be_past = width_ % kRunInputs != 0 && i * count >= width_ % kRunInputs;
    for (const Val x : memory_.Words(count, start + (may_be_past ? Min(item, items - 1) : item)))
      words.push_back(may_be_past ? Select(item < items, x, 0) : x);
  }
  return words;
}

Activations::Summary Activations::SummaryOf(llvm::ArrayRef<Val> fetched) {
  const Val sums = fetched[kQuadsPerRun + 1];
  const Val low = SignedField(sums, 0, 16);
  return {AsFloat(fetched[kQuadsPerRun]), {low, ShiftRightSigned(sums - low, 16)}};
}

Vals Activations::Floats(llvm::ArrayRef<Val> fetched, std::optional<Val> factor) const {
  Vals values;
  if (!is_quantized()) {
    for (const Val word : fetched) values.push_back(factor ? AsFloat(word) * *factor : AsFloat(word));
    return values;
  }
  const Val scale = factor ? SummaryOf(fetched).scale * *factor : SummaryOf(fetched).scale;
  for (const Val word : fetched.take_front(kQuadsPerRun)) {
    for (const Val code : SignedBytes(word)) values.push_back(code * scale);
  }
  return values;
}

void Activations::StoreQuad(Val line, Val quad, const Vals& x, Val is_real) const {
  if (is_quantized()) return Quantize(line, quad, x, is_real & (quad < width_ / 4));
  if (width_ % 4 == 0) return If(is_real & (quad < width_ / 4), [&] { memory_.Store(line * (width_ / 4) + quad, x); });
  for (int i = 0; i < 4; ++i) {
    const Val column = quad * 4 + i;
    If(is_real & (column < width_), [&] { memory_.Store(line * width_ + column, {x[i]}); });
  }
}

void Activations::Quantize(Val line, Val quad, const Vals& x, Val is_real) const {
  const Val bits = LargestOfRun(*workgroup_, x);
  const Val largest = AsFloat(bits);
  const Val scale = is_whole() ? AsFloat(Select(bits > 0x7F800000, bits, 0)) : largest / 127;
  const Val factor = is_whole() ? Float(1) : Select(largest > 1e-36, 127 / largest, 0);
  Vals codes(4);
  Val sum = I32(0);
  for (int i = 0; i < 4; ++i) {
    codes[i] = SignedField(RoundedBits(x[i] * factor), 0, 8);
    sum = sum + codes[i];
  }
  const Val sums = Combine(*workgroup_, sum << (quad & 4) * 4, Plus, kQuadsPerRun);
  If(is_real, [&] {
    const Val word = PackBytes(codes);
    memory_.Store(line * LineWords(type_) + quad, {word});
    If(Equal(quad % kQuadsPerRun, 0), [&] { memory_.Store(SummaryAt(line, quad / kQuadsPerRun), {scale, sums}); });
  });
}

}  // namespace gemcut::gpu
