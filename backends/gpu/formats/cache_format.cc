#include "backends/gpu/formats/cache_format.h"

#include "backends/gpu/formats/activations.h"
#include "backends/gpu/simt/bytes.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/kernel/quantization.h"

namespace gemcut::gpu {

VisibleKeys KeysOfRow(Frame& frame, ir::AttentionOpInterface op, Val row) {
  const Val position = frame.Argument(op.getPositions()).Word(row);
  const auto until = op.getUntil() ? std::optional(frame.Argument(op.getUntil()).Word(row)) : std::nullopt;
  return VisibleKeys::Of(position, until, op.getCache().getType().getWindow());
}

CacheFormat::CacheFormat(Frame& frame, mlir::Value cache)
    : frame_(frame), type_(mlir::cast<ir::CacheType>(cache.getType())), layout_(type_) {
  cache = ir::CacheBeforeWrites(cache);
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

// In an int8 cache, rotates each full block by the Hadamard matrix, adding in the reference's order.
Vals CacheFormat::Rotated(Vals x, Val quad, double factor) const {
  if (!type_.getElementType().isInteger(8)) return x;
  Vals y = {x[0] + x[1], x[0] - x[1], x[2] + x[3], x[2] - x[3]};
  y = {y[0] + y[2], y[1] + y[3], y[0] - y[2], y[1] - y[3]};
  for (int distance = 1; distance < kQuadsPerSubblock; distance *= 2) {
    const Val sign = Select(Equal(frame_.thread() & distance, 0), Float(1), -1);
    for (Val& value : y) {
      const Val partner = ShuffleXor(frame_, value, distance);
      value = partner + value * sign;
    }
  }
  const Val in_full_block = quad < type_.getHeadDim() / kSubblockInputs * kQuadsPerSubblock;
  for (int i = 0; i < 4; ++i) x[i] = Select(in_full_block, y[i] * factor, x[i]);
  return x;
}

CacheFormat::Encoded CacheFormat::Encode(const Vals& x) const {
  if (layout_.quad_words == 4) return {x, {}};
  Vals codes(4);
  if (layout_.quad_words == 2) {
    llvm::transform(x, codes.begin(), kernel::FloatToHalfBits);
    return {{codes[0] | codes[1] << 16, codes[2] | codes[3] << 16}, {}};
  }
  const kernel::KvQuantizer quantizer(type_.getElementType().isInteger(8), AsFloat(SubblockAbsMax(frame_, x)));
  for (int i = 0; i < 4; ++i) codes[i] = quantizer.Code(quantizer.Scaled(x[i]));
  return {{PackBytes(codes)}, quantizer.StoredScale()};
}

Vals CacheFormat::Decode(llvm::ArrayRef<Val> fetched) const {
  Vals x;
  for (const Val word : fetched.drop_back(layout_.blocks == 0 ? 0 : 1)) {
    if (layout_.quad_words == 4) x.push_back(AsFloat(word));
    if (layout_.quad_words == 2) llvm::append_range(x, frame_.UnpackHalves(word));
    if (layout_.quad_words != 1) continue;
    const bool is_int8 = type_.getElementType().isInteger(8);
    for (const Val unscaled : is_int8 ? SignedBytes(word) : E4M3BytesAsHalves(frame_, word))
      x.push_back(unscaled * AsFloat(fetched.back()));
  }
  return x;
}

Val CacheFormat::BoundBits(llvm::ArrayRef<Val> fetched) const {
  if (layout_.blocks != 0) {
    const bool is_int8 = type_.getElementType().isInteger(8);
    return MagnitudeBits(AsFloat(fetched.back()) * (is_int8 ? kMaxInt8 : double{kMaxE4M3} / kE4M3OverHalf));
  }
  Val largest = I32(0);
  for (const Val x : Decode(fetched)) largest = Max(largest, MagnitudeBits(x));
  return largest;
}

// The index of a key's quad, in quads.
Val CacheFormat::KeyAt(Val head, Val slot, Val quad) const {
  const int per_chunk = 4 / layout_.quad_words;
  const Val start = head / layout_.quad_words;
  const Val chunk = start + (quad / per_chunk * kPageTokens + slot) * per_chunk;
  return chunk + quad % per_chunk;
}

void CacheFormat::Write(Val head, Val slot, Val quad, const Vals& key, const Vals& value, Val in_bounds) const {
  const Encoded keys = Encode(Rotated(key, quad, 1));
  const Encoded values = Encode(value);
  If(in_bounds, [&] {
    const Val start = head / layout_.quad_words;
    pages_.Store(KeyAt(head, slot, quad), keys.words);
    pages_.Store((slot + kPageTokens) * layout_.quads + start + quad, values.words);
    if (layout_.blocks == 0) return;
    If(Equal(quad % kQuadsPerSubblock, 0), [&] {
      const Val at = quad / kQuadsPerSubblock * kPageTokens + head + slot;
      pages_.Store(at + layout_.key_scales_at, {keys.scale});
      pages_.Store(at + layout_.value_scales_at, {values.scale});
    });
  });
}

Vals CacheFormat::QueryQuad(const Memory& source, Val head_row, Val quad) const {
  const int64_t size = type_.getHeadDim();
  const Vals x = size == 4 * layout_.quads
                     ? source.Floats(4, head_row * layout_.quads + quad)
                     : Padded(quad, [&](Val index) { return source.Float(head_row * size + index); });
  return Rotated(x, quad, 1.0 / kSubblockInputs);
}

Memory CacheFormat::StageQueries(const Memory& source, int64_t count,
                                 llvm::function_ref<Val(Val query)> head_row) const {
  const Memory staged = frame_.NewShared("staged", count * layout_.quads, 4);
  ForAllUniformly(frame_, count * layout_.quads, 1, [&](Val i, Val in_bounds) {
    const Val own = head_row(i / layout_.quads);
    const Vals x = QueryQuad(source, own, i % layout_.quads);
    If(in_bounds, [&] { staged.Store(i, x); });
  });
  frame_.Barrier();
  return staged;
}

Vals CacheFormat::WithScale(Vals words, Val scales, Val slot, Val quad) const {
  if (layout_.blocks != 0) words.push_back(pages_.Word(quad / kQuadsPerSubblock * kPageTokens + scales + slot));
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
