#include "backends/cpu/panel_reader.h"

namespace gemcut::cpu {

using kernel::F32;
using kernel::Int;

BlockReader::BlockReader(const Target& target, ir::MatrixType type, Val matrix, Val first_row, int lanes, Val block)
    : target_(&target), layout_(type.getEncoding()), lanes_(lanes), lane_(first_row % kPanelRows) {
  GEMCUT_CHECK(type.isPacked());
  const Val panel = matrix + first_row / kPanelRows * layout_.PanelBytes(type.getColumns());
  block_ = panel + block * layout_.block_bytes;
}

Val BlockReader::Word(int at) const { return Load(Int(32, lanes_), block_ + lane_ * 4 + at); }

Val BlockReader::Half(int at) const { return LoadFloats(*target_, FloatFormat::kF16, lanes_, block_ + lane_ * 2 + at); }

Val BlockReader::Field(int bit, int bits) const {
  const int at = layout_.fields_at + bit / 32 * kWordBytes;
  const int low = bit % 32;
  if (bits == 8) return Convert(F32(lanes_), ShiftRightSigned(Word(at) << (24 - low), 24));
  Val field = Word(at) >> low;
  if (low + bits > 32) field = field | (Word(at + kWordBytes) << (32 - low));
  return Convert(F32(lanes_), field & ((1 << bits) - 1));
}

Val BlockReader::Codes(int quad) const {
  const int in_run = quad % kQuadsPerRun;
  Val codes;
  for (const PanelLayout::Plane& plane : layout_.planes) {
    const Val word = Word(layout_.RunAt(quad / kQuadsPerRun) + plane.WordOf(in_run) * kWordBytes);
    const int down = plane.BitOf(in_run) - plane.shift;
    const int64_t mask = (((int64_t{1} << plane.bits) - 1) << plane.shift) * 0x01010101;
    const Val part = (down >= 0 ? word >> down : word << -down) & mask;
    codes = codes.value() ? codes | part : part;
  }
  return codes;
}

Val BlockReader::Scale(int group) const {
  const int bits = layout_.encoding->group_scale_bits;
  const Val scale = Half(0);
  return bits == 0 ? scale : scale * Field(layout_.GroupScaleBit(group), bits);
}

Val BlockReader::Offset(int group) const {
  const int bits = layout_.encoding->group_offset_bits;
  const Val offset = Half(layout_.offsets_at);
  return bits == 0 ? offset : offset * Field(layout_.GroupOffsetBit(group), bits);
}

Val BlockReader::Bias(int group) const {
  const Encoding& encoding = *layout_.encoding;
  if (encoding.zero_point == 0 && encoding.has_offset) return Offset(group);
  const Val bias = Scale(group) * -encoding.zero_point;
  return encoding.has_offset ? bias + Offset(group) : bias;
}

Val BlockReader::Weight(int index) const {
  const Encoding& encoding = *layout_.encoding;
  if (!encoding.quantized()) {
    return LoadFloats(*target_, encoding.float_format, lanes_, block_ + lane_ * encoding.block_bytes);
  }
  return Dequantize((Codes(index / 4) >> (index % 4 * 8)) & 0xFF, index / encoding.group_size);
}

Val BlockReader::QuadOfRow(int quad) const {
  return Dequantize(ZeroExtend(Int(32, 4), Bitcast(Int(8, 4), Codes(quad))), 4 * quad / layout_.encoding->group_size);
}

Val BlockReader::Dequantize(Val codes, int group) const {
  const Val centred = Convert(F32(codes.lanes()), codes - layout_.encoding->zero_point);
  const Val scaled = centred * Scale(group);
  return layout_.encoding->has_offset ? scaled + Offset(group) : scaled;
}

}  // namespace gemcut::cpu
