#include "backends/gpu/formats/cache_format.h"

#include "backends/gpu/formats/activations.h"
#include "backends/gpu/simt/bytes.h"
#include "backends/gpu/simt/teams.h"
#include "backends/kernel/math.h"

namespace gemcut::gpu {

VisibleKeys::VisibleKeys(Val position, std::optional<Val> until, int64_t window)
    : first(window == 0 ? I32(0) : Max(position - (window - 1), 0)), last(until.value_or(position)) {
  if (window != 0 && until) last = Min(*until, position + (window - 1));
}

VisibleKeys VisibleKeys::Of(Frame& frame, mlir::Operation* op, Val row) {
  const auto operand = [&](unsigned index) { return frame.Argument(op->getOperand(index)).Word(row); };
  return {operand(2), op->getNumOperands() > 4 ? std::optional(operand(4)) : std::nullopt,
          mlir::cast<ir::CacheType>(op->getOperand(1).getType()).getWindow()};
}

CacheFormat::CacheFormat(Frame& frame, mlir::Value cache)
    : frame_(frame), type_(mlir::cast<ir::CacheType>(cache.getType())), layout_(type_) {
  while (auto write = cache.getDefiningOp<ir::CacheWriteOp>()) cache = write.getCache();
  pages_ = frame.Argument(cache);
  table_ = frame.PageTable(cache);
}

Val CacheFormat::Head(Val sequence, Val page_number, Val head_number) const {
  const Val page = table_.Word(sequence * frame_.Constant(&LaunchConstants::pages_per_sequence) + page_number);
  const Val start = page * layout_.page_words;
  return start + head_number * layout_.head_words;
}

Vals CacheFormat::Padded(Val quad, llvm::function_ref<Val(Val index)> element) const {
  const int64_t size = type_.getHeadDim();
  Vals x(4);
  for (int i = 0; i < 4; ++i) {
    const Val index = quad * 4 + i;
    x[i] = element(size == 4 * layout_.quads ? index : Min(index, size - 1));
    if (size != 4 * layout_.quads) x[i] = Select(index < size, x[i], 0);
  }
  return x;
}

// In an int8 cache, multiplies each whole block by the Hadamard matrix, in the order of the reference's additions.
Vals CacheFormat::Turned(Vals x, Val quad, double factor) const {
  if (!type_.getElementType().isInteger(8)) return x;
  Vals y = {x[0] + x[1], x[0] - x[1], x[2] + x[3], x[2] - x[3]};
  y = {y[0] + y[2], y[1] + y[3], y[0] - y[2], y[1] - y[3]};
  for (int distance = 1; distance < kQuadsPerRun; distance *= 2) {
    const Val sign = Select(Equal(frame_.thread() & distance, 0), Float(1), -1);
    for (Val& value : y) {
      const Val partner = Exchange(frame_, value, distance);
      value = partner + value * sign;
    }
  }
  const Val is_whole = quad < type_.getHeadDim() / kRunInputs * kQuadsPerRun;
  for (int i = 0; i < 4; ++i) x[i] = Select(is_whole, y[i] * factor, x[i]);
  return x;
}

CacheFormat::Encoded CacheFormat::Encode(const Vals& x) const {
  if (layout_.quad_words == 4) return {x, {}};
  Vals codes(4);
  if (layout_.quad_words == 2) {
    llvm::transform(x, codes.begin(), kernel::FloatToHalfBits);
    return {{codes[0] | codes[1] << 16, codes[2] | codes[3] << 16}, {}};
  }
  const bool is_int8 = type_.getElementType().isInteger(8);
  const Val step = AsFloat(LargestOfRun(frame_, x)) / (is_int8 ? 127 : 448);
  for (int i = 0; i < 4; ++i) {
    const Val is_usable = step > 1e-36;
    const Val steps = Select(is_usable, x[i] / step, 0);
    codes[i] = is_int8 ? RoundedBits(steps) : FloatToE4M3Bits(steps);
  }
  return {{PackBytes(codes)}, is_int8 ? step : step * kE4M3OverHalf};
}

Vals CacheFormat::Decode(llvm::ArrayRef<Val> fetched) const {
  Vals x;
  for (const Val word : fetched.drop_back(layout_.blocks == 0 ? 0 : 1)) {
    if (layout_.quad_words == 4) x.push_back(AsFloat(word));
    if (layout_.quad_words == 2) llvm::append_range(x, frame_.UnpackHalves(word));
    if (layout_.quad_words != 1) continue;
    const bool is_int8 = type_.getElementType().isInteger(8);
    for (const Val steps : is_int8 ? SignedBytes(word) : E4M3BytesAsHalves(frame_, word))
      x.push_back(steps * AsFloat(fetched.back()));
  }
  return x;
}

Val CacheFormat::BoundBits(llvm::ArrayRef<Val> fetched) const {
  if (layout_.blocks != 0) {
    const bool is_int8 = type_.getElementType().isInteger(8);
    return MagnitudeBits(AsFloat(fetched.back()) * (is_int8 ? 127.0 : 448.0 / kE4M3OverHalf));
  }
  Val largest = I32(0);
  for (const Val x : Decode(fetched)) largest = Max(largest, MagnitudeBits(x));
  return largest;
}

// In quads.
Val CacheFormat::KeyAt(Val head, Val slot, Val quad) const {
  const int per_chunk = 4 / layout_.quad_words;
  const Val start = head / layout_.quad_words;
  const Val chunk = start + (quad / per_chunk * kPageTokens + slot) * per_chunk;
  return chunk + quad % per_chunk;
}

void CacheFormat::Write(Val head, Val slot, Val quad, const Vals& key, const Vals& value, Val is_real) const {
  const Encoded keys = Encode(Turned(key, quad, 1));
  const Encoded values = Encode(value);
  If(is_real, [&] {
    const Val start = head / layout_.quad_words;
    pages_.Store(KeyAt(head, slot, quad), keys.words);
    pages_.Store((slot + kPageTokens) * layout_.quads + start + quad, values.words);
    if (layout_.blocks == 0) return;
    If(Equal(quad % kQuadsPerRun, 0), [&] {
      const Val at = quad / kQuadsPerRun * kPageTokens + head + slot;
      pages_.Store(at + layout_.key_scales_at, {keys.scale});
      pages_.Store(at + layout_.value_scales_at, {values.scale});
    });
  });
}

Vals CacheFormat::QueryQuad(const Memory& source, Val line, Val quad) const {
  const int64_t size = type_.getHeadDim();
  const Vals x = size == 4 * layout_.quads ? source.Floats(4, line * layout_.quads + quad)
                                           : Padded(quad, [&](Val index) { return source.Float(line * size + index); });
  return Turned(x, quad, 1.0 / kRunInputs);
}

Memory CacheFormat::StageQueries(const Memory& source, int64_t count, llvm::function_ref<Val(Val query)> line) const {
  const Memory staged = frame_.Shared("", count * layout_.quads, 4);
  ForAllTogether(frame_, count * layout_.quads, 1, [&](Val i, Val is_real) {
    const Val own = line(i / layout_.quads);
    const Vals x = QueryQuad(source, own, i % layout_.quads);
    If(is_real, [&] { staged.Store(i, x); });
  });
  frame_.Barrier();
  return staged;
}

Vals CacheFormat::WithScale(Vals words, Val scales, Val slot, Val quad) const {
  if (layout_.blocks != 0) words.push_back(pages_.Word(quad / kQuadsPerRun * kPageTokens + scales + slot));
  return words;
}

Vals CacheFormat::FetchKey(Val head, Val slot, Val quad, int quads) const {
  const int at_once = std::min(quads, chunk_quads());
  const int per_chunk = chunk_quads() / at_once;
  const Val start = head / (at_once * layout_.quad_words) + slot * per_chunk;
  const Val chunk = start + quad / chunk_quads() * (kPageTokens * per_chunk);
  const Val first = per_chunk == 1 ? chunk : chunk + quad / at_once % per_chunk;
  Vals words;
  for (int i = 0; i < quads / at_once; ++i)
    llvm::append_range(words, pages_.Words(at_once * layout_.quad_words, first + i * kPageTokens));
  return WithScale(words, head + layout_.key_scales_at, slot, quad);
}

Vals CacheFormat::FetchValue(Val head, Val slot, Val quad) const {
  const Val start = head / layout_.quad_words + quad;
  const Vals words = pages_.Words(layout_.quad_words, start + (slot + kPageTokens) * layout_.quads);
  return WithScale(words, head + layout_.value_scales_at, slot, quad);
}

}  // namespace gemcut::gpu
