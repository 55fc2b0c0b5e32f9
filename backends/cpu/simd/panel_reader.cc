#include "backends/cpu/simd/panel_reader.h"

#include "backends/cpu/simd/buffers.h"
#include "backends/cpu/simd/codebook_lookup.h"

namespace gemcut::cpu {

using kernel::F32;
using kernel::Int;

BlockReader::BlockReader(const Target& target, ir::MatrixType type, Val matrix, Val first_row, int lanes, Val block)
    : target_(&target),
      layout_(LayoutOf(type)),
      lanes_(lanes),
      panel_bytes_(layout_.PanelBytes(type.getColumns())),
      lane_(first_row % layout_.rows) {
  GEMCUT_CHECK(type.isPacked() && lanes <= layout_.rows);
  const Val panel = matrix + first_row / layout_.rows * panel_bytes_;
  block_ = panel + block * layout_.block_bytes;
}

BlockReader BlockReader::Down(int rows) const {
  BlockReader reader = *this;
  reader.block_ = block_ + rows / layout_.rows * panel_bytes_;
  reader.lanes_down_ = rows % layout_.rows;
  return reader;
}

// The offset of a group's scale in what StoreFactors writes. Any offset follows the scale.
int64_t BlockReader::FactorAt(const Encoding& encoding, int group) {
  return group * (encoding.has_offset ? 2 : 1) * kStripRows * 4;
}

int64_t BlockReader::FactorBytes(const Encoding& encoding) {
  return FactorAt(encoding, 4 * kQuadsPerSubblock / encoding.group_size);
}

void BlockReader::StoreFactors(Val to, llvm::function_ref<GroupFactors(int group)> factors_of) const {
  const Encoding& encoding = *layout_.encoding;
  std::vector<std::pair<int64_t, Val>> factors;  // All precede the first store, so that they can share loads.
  for (int group = 0; group < encoding.block_size / encoding.group_size; ++group) {
    const auto [scale, offset] = factors_of(group);
    factors.emplace_back(FactorAt(encoding, group), scale);
    if (encoding.has_offset) factors.emplace_back(FactorAt(encoding, group) + kStripRows * 4, offset);
  }
  for (const auto& [at, factor] : factors) Store(to + at, factor);
}

BlockReader BlockReader::Subblock(Val subblock, Val factors) const {
  BlockReader reader = *this;
  reader.block_ = block_ + subblock * (layout_.SubblockAt(1) - layout_.SubblockAt(0));
  reader.factors_ = factors;
  if (layout_.encoding->codebook != nullptr) reader.codes_ = LookUpCodes(subblock);
  return reader;
}

// The address of this reader's rows in an array at `at`, which has `bytes` for each row of the panel.
Val BlockReader::Address(int bytes, int at) const { return block_ + lane_ * bytes + (lanes_down_ * bytes + at); }

Val BlockReader::Word(int at) const { return Load(Int(32, lanes_), Address(4, at)); }

Val BlockReader::Float(FloatFormat format, int bytes, int at) const {
  return LoadFloats(*target_, format, lanes_, Address(bytes, at));
}

Val BlockReader::Field(int bit, int bits, bool is_signed) const {
  const int at = layout_.fields_at + bit / 32 * layout_.word_bytes;
  const int low = bit % 32;
  Val field = Word(at) >> low;
  if (low + bits > 32) field = field | (Word(at + layout_.word_bytes) << (32 - low));
  return is_signed ? ShiftRightSigned(field << (32 - bits), 32 - bits) : field & ((1 << bits) - 1);
}

kernel::RecordReader BlockReader::Record(Val subblock) const {
  const Val start = Address(4, layout_.codes_at) + subblock * (layout_.subblock_words * layout_.word_bytes);
  Vals words(layout_.subblock_words);
  for (int word = 0; word < layout_.subblock_words; ++word) {
    words[word] = Load(Int(32, lanes_), start + word * layout_.word_bytes);
  }
  Val tail = kernel::Broadcast(Int(32, lanes_), 0);
  for (int bits = 16; bits > 1; bits /= 2) {
    if ((layout_.tail_bits & bits) == 0) continue;
    const TailPlane plane = layout_.TailPlaneOf(bits);
    const Val address = Address(plane.item_bytes(), plane.at) + subblock * bits / 8 * layout_.rows;
    Val part = ZeroExtend(Int(32, lanes_), Load(Int(8 * plane.item_bytes(), lanes_), address));
    if (bits < 8) part = (part >> Convert(Int(32), subblock * bits % 8)) & ((1 << bits) - 1);
    tail = tail | part << plane.shift;
  }
  words.push_back(tail);
  return {*layout_.encoding, std::move(words)};
}

Vals BlockReader::LookUpCodes(Val subblock) const {
  const Codebook& codebook = *layout_.encoding->codebook;
  return Record(subblock).Codes(
      [&](Val first, Val second) { return LookUpEntries(*target_, codebook, first, second); });
}

Val BlockReader::BitPlaneWord(BitPlane bit_plane, int quad) const {
  if (layout_.encoding->codebook != nullptr) return codes_.at(bit_plane.WordOf(quad % kQuadsPerSubblock));
  return Word(layout_.SubblockAt(quad / kQuadsPerSubblock) +
              bit_plane.WordOf(quad % kQuadsPerSubblock) * layout_.word_bytes);
}

Val BlockReader::Codes(int quad) const {
  const Encoding& encoding = *layout_.encoding;
  const int in_subblock = quad % kQuadsPerSubblock;
  Val codes;
  for (int bits = 8; bits > 0; bits /= 2) {
    if ((encoding.bits & bits) == 0) continue;
    const BitPlane bit_plane = BitPlane::Of(encoding.bits, bits);
    const Val word = BitPlaneWord(bit_plane, quad);
    const int down = bit_plane.BitOf(in_subblock) - bit_plane.shift;
    const Val part = (down >= 0 ? word >> down : word << -down) & (int64_t{bit_plane.Mask()} << bit_plane.shift);
    codes = codes.value() ? codes | part : part;
  }
  return codes;
}

Val BlockReader::LookUp(Val codes, int plus) const {
  std::array<uint8_t, 16> bytes;
  std::ranges::transform(layout_.encoding->table, bytes.begin(), [&](int number) { return number + plus; });
  return LookUpBytes(*target_, bytes, codes);
}

Val BlockReader::Levels(int quad) const {
  return layout_.encoding->table.empty() ? Codes(quad) : LookUp(Codes(quad), layout_.encoding->zero_point);
}

Val BlockReader::Numbers(int quad) const {
  return layout_.encoding->table.empty() ? Codes(quad) ^ int64_t { 0x80808080 } : LookUp(Codes(quad), 0);
}

Val BlockReader::IntegerGroupScale(int group) const {
  const Encoding& encoding = *layout_.encoding;
  const int groups = 4 * kQuadsPerSubblock / encoding.group_size;
  const bool is_signed = encoding.group_scale_format == GroupScaleFormat::kSigned;
  const Val field = encoding.codebook != nullptr
                        ? Record(group / groups).GroupScaleField(group % groups)
                        : Field(layout_.GroupScaleBit(group), encoding.group_scale_bits, is_signed);
  return encoding.group_scale_format == GroupScaleFormat::kOdd ? field + field + 1 : field;
}

Val BlockReader::GroupScale(int group) const {
  const Val field = IntegerGroupScale(group);
  if (layout_.encoding->group_scale_format != GroupScaleFormat::kE4M3) return Convert(F32(lanes_), field);
  // These are never negative or NaN. A subnormal is first read as if it had a leading 1.
  const Val normal = Bitcast(F32(lanes_), (field << 20) + ((127 - 7) << 23));
  return Min(normal, normal + normal - 0x1p-6);
}

// LLVM drops the factors that are 1.
Val BlockReader::BlockScale() const {
  const Val unit = kernel::Broadcast(F32(lanes_), layout_.encoding->unit);
  return layout_.scale_bytes == 0 ? unit : Float(layout_.encoding->scale_format, layout_.scale_bytes, 0) * unit;
}

Val BlockReader::Scale(int group) const {
  const Encoding& encoding = *layout_.encoding;
  if (factors_.value()) return Load(F32(lanes_), factors_ + FactorAt(encoding, group));
  const Val scale = BlockScale();
  return encoding.group_scale_bits == 0 ? scale : scale * GroupScale(group);
}

Val BlockReader::Offset(int group) const {
  if (factors_.value()) return Load(F32(lanes_), factors_ + (FactorAt(*layout_.encoding, group) + kStripRows * 4));
  const int bits = layout_.encoding->group_offset_bits;
  const Val offset = Float(FloatFormat::kF16, 2, layout_.offsets_at);
  if (bits == 0) return offset;
  return offset * Convert(F32(lanes_), Field(layout_.GroupOffsetBit(group), bits, /*is_signed=*/false));
}

GroupFactors BlockReader::Factors(int group) const {
  return {Scale(group), layout_.encoding->has_offset ? Offset(group) : Val()};
}

Val BlockReader::Weight(int index) const {
  const Encoding& encoding = *layout_.encoding;
  if (encoding.has_integer_codes()) {
    return Dequantize((Levels(index / 4) >> (index % 4 * 8)) & 0xFF, index / encoding.group_size);
  }
  if (!encoding.quantized()) return Float(encoding.float_format, encoding.block_bytes, 0);
  const Val address = Address(1, layout_.codes_at + index * layout_.rows);
  const Val scale = Scale(0);
  const Val halves = E4M3AsHalves(*target_, Load(Int(8, lanes_), address), /*may_be_nan=*/true);
  return halves * (scale * kE4M3OverHalf);
}

Vals BlockReader::SubblockOfRow(int subblock) const {
  BlockReader reader = *this;
  if (layout_.encoding->codebook != nullptr) reader.codes_ = LookUpCodes(subblock);
  Vals quads;
  for (int quad = subblock * kQuadsPerSubblock; quad < (subblock + 1) * kQuadsPerSubblock; ++quad) {
    const Val levels = ZeroExtend(Int(32, 4), Bitcast(Int(8, 4), reader.Levels(quad)));
    quads.push_back(Dequantize(levels, 4 * quad / layout_.encoding->group_size));
  }
  return quads;
}

Val BlockReader::Dequantize(Val levels, int group) const {
  const Val centred = Convert(F32(levels.lanes()), levels - layout_.encoding->zero_point);
  const Val scaled = centred * Scale(group);
  return layout_.encoding->has_offset ? scaled + Offset(group) : scaled;
}

int LargestLevel(const Encoding& encoding) {
  return encoding.table.empty() ? (1 << encoding.bits) - 1 : std::ranges::max(encoding.table) + encoding.zero_point;
}

}  // namespace gemcut::cpu
