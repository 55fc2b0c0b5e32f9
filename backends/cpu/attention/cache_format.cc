#include "backends/cpu/attention/cache_format.h"

#include "backends/kernel/quantization.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

constexpr int kBlock = ir::kQ8BlockSize;

// Multiplies a block of 32 by the Hadamard matrix, whose square is 32 times the identity. A shorter block is unchanged.
Val Hadamard(Val x) {
  if (x.lanes() != kBlock) return x;
  for (int distance = 1; distance < kBlock; distance *= 2) {
    const Val partner = Shuffle(x, x, kBlock, [&](int i) { return i ^ distance; });
    x = partner + x * Select(Equal(kernel::Iota(kBlock) & distance, 0), kernel::Broadcast(x.type(), 1), -1);
  }
  return x;
}

// Magnitudes order as their bits do, and a NaN's bits are the highest, so a NaN reaches the scale and is not lost.
Val AbsMax(Val x) {
  const Val magnitudes = Bitcast(Int(32, x.lanes()), x) & 0x7FFFFFFF;
  const Val block = Shuffle(magnitudes, magnitudes, kBlock, [&](int i) { return i % x.lanes(); });
  return Bitcast(F32(), Reduce(block, kernel::Max));
}

}  // namespace

CacheFormat::CacheFormat(const Target& target, ir::CacheType type)
    : target_(target),
      layout_(type),
      head_dim_(type.getHeadDim()),
      element_(layout_.blocks == 0 ? Element::kFloat : Element::kFp8),
      float_format_(type.getElementType().isF16() ? FloatFormat::kF16 : FloatFormat::kF32) {
  if (type.getElementType().isInteger(8)) element_ = Element::kInt8;
}

Val CacheFormat::ScaleAt(Val scales, Val slot, Val i) const { return scales + (i / kBlock * kPageTokens + slot) * 4; }

Val CacheFormat::Encode(Val x, Val scale_address) const {
  if (element_ == Element::kFloat) return ToStored(target_, float_format_, x);
  const kernel::KvQuantizer quantizer(element_ == Element::kInt8, AbsMax(x));
  const Val scaled = quantizer.Scaled(x);
  Store(scale_address, quantizer.StoredScale());
  return Convert(Int(8, x.lanes()), quantizer.Code(scaled));
}

Val CacheFormat::Decode(Val address, int lanes, Val scale_address, int scale_lanes) const {
  if (element_ == Element::kFloat) return LoadFloats(target_, float_format_, lanes, address);
  const Val codes = Load(Int(8, lanes), address);
  const Val unscaled =
      element_ == Element::kInt8 ? Convert(F32(lanes), codes) : E4M3AsHalves(target_, codes, /*may_be_nan=*/false);
  return unscaled * Load(F32(scale_lanes), scale_address);
}

void CacheFormat::Write(Val head, Val slot, Val key, Val value) const {
  const int64_t bytes = layout_.element_bytes;
  ForEachVector(head_dim_, element_ == Element::kFloat ? target_.lanes : kBlock, [&](Val i, int lanes) {
    const Val rotated = element_ == Element::kInt8 ? Hadamard(LoadAt(key, i, lanes)) : LoadAt(key, i, lanes);
    const Val keys = Encode(rotated, ScaleAt(head + layout_.key_scales_at, slot, i));
    const Val column = head + (i * kPageTokens + slot) * bytes;
    for (int j = 0; j < lanes; ++j) Store(column + j * kPageTokens * bytes, Lane(keys, j));
    const Val values = Encode(LoadAt(value, i, lanes), ScaleAt(head + layout_.value_scales_at, slot, i));
    Store(head + layout_.values_at + (slot * head_dim_ + i) * bytes, values);
  });
}

// The constant offset is added last, so that neighbouring vectors share an address register.
Val CacheFormat::LoadKeys(Val head, Val first_slot, int ahead, Val i, int lanes) const {
  const Val codes = head + first_slot * layout_.element_bytes + i * (kPageTokens * layout_.element_bytes);
  return Decode(codes + ahead * layout_.element_bytes, lanes,
                ScaleAt(head + layout_.key_scales_at, first_slot, i) + ahead * 4, lanes);
}

Val CacheFormat::LoadValues(Val head, Val slot, Val first, int lanes) const {
  const Val codes =
      head + layout_.values_at + first * layout_.element_bytes + slot * (head_dim_ * layout_.element_bytes);
  return Decode(codes, lanes, ScaleAt(head + layout_.value_scales_at, slot, first), 0);
}

void CacheFormat::PrepareQueries(Val queries, int64_t heads, Val to) const {
  kernel::For("head_start", 0, heads * head_dim_, head_dim_, [&](Val start) {
    ForEachVector(head_dim_, kBlock, [&](Val i, int lanes) {
      const Val x = LoadAt(queries, start + i, lanes);
      StoreAt(to, start + i, element_ == Element::kInt8 && lanes == kBlock ? Hadamard(x) * (1.0 / kBlock) : x);
    });
  });
}

}  // namespace gemcut::cpu
