#include "backends/cpu/panels/layout.h"

#include <array>
#include <cstring>
#include <map>

#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

template <typename T>
void Put(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

void PackScales(const PanelLayout& layout, const Block& block, int lane, std::byte* packed) {
  if (layout.scale_bytes == 1) Put<uint8_t>(packed + lane, block.scale);
  if (layout.scale_bytes == 2) Put<uint16_t>(packed + 2 * lane, block.scale);
  if (layout.scale_bytes == 4) Put(packed + 4 * lane, block.scale);
  if (layout.encoding->has_offset) Put(packed + layout.offsets_at + 2 * lane, block.offset);
}

void PackGroupFields(const PanelLayout& layout, const Block& block, std::byte* word) {
  uint64_t waiting = 0;
  int waiting_bits = 0;
  const auto add = [&](const auto& fields, int bits) {
    for (int group = 0; bits != 0 && group < layout.groups; ++group) {
      waiting |= static_cast<uint64_t>(fields[group] & ((1 << bits) - 1)) << waiting_bits;
      waiting_bits += bits;
      if (waiting_bits < 32) continue;
      Put<uint32_t>(word, waiting);
      word += layout.word_bytes;
      waiting >>= 32;
      waiting_bits -= 32;
    }
  };
  add(block.group_scales, layout.encoding->group_scale_bits);
  add(block.group_offsets, layout.encoding->group_offset_bits);
  if (waiting_bits != 0) Put<uint32_t>(word, waiting);
}

template <int kCodeBits, int kBits = 8>
void PackSubblock(const uint8_t* codes, int word_bytes, std::byte* lane) {
  if constexpr ((kCodeBits & kBits) != 0) {
    constexpr BitPlane kBitPlane = BitPlane::Of(kCodeBits, kBits);
    std::array<uint32_t, kQuadsPerSubblock> quads;
    std::memcpy(quads.data(), codes, sizeof quads);
    std::array<uint32_t, 8> words = {};
    for (int quad = 0; quad < kQuadsPerSubblock; ++quad) {
      const uint32_t part = kBits == kCodeBits ? quads[quad] : quads[quad] >> kBitPlane.shift & kBitPlane.Mask();
      words[kBitPlane.WordOf(quad)] |= part << kBitPlane.BitOf(quad);
    }
    for (int word = kBitPlane.shift; word < kBitPlane.shift + kBits; ++word) Put(lane + word * word_bytes, words[word]);
  }
  if constexpr (kBits > 1) PackSubblock<kCodeBits, kBits / 2>(codes, word_bytes, lane);
}

void PackRecords(const PanelLayout& layout, const Block& block, int lane, std::byte* packed) {
  const RecordLayout record(*layout.encoding);
  for (int subblock = 0; subblock < layout.encoding->block_size / 32; ++subblock) {
    const RecordLayout::Words words = record.Pack(block, subblock);
    for (int word = 0; word < layout.subblock_words; ++word) {
      Put(packed + layout.SubblockAt(subblock) + word * layout.word_bytes + 4 * lane, words[word]);
    }
    for (int bits = 16; bits > 1; bits /= 2) {
      if ((layout.tail_bits & bits) == 0) continue;
      const TailPlane plane = layout.TailPlaneOf(bits);
      const uint32_t part = words[layout.subblock_words] >> plane.shift & ((1 << bits) - 1);
      std::byte* item = packed + plane.at + subblock * bits / 8 * layout.rows + lane * plane.item_bytes();
      const int low = subblock * bits % 8;
      if (bits == 16) {
        Put<uint16_t>(item, part);
      } else {
        Put<uint8_t>(item, low == 0 ? part : std::to_integer<uint32_t>(*item) | part << low);
      }
    }
  }
}

// The bytes that a row has between a block's scales and its codes.
int FieldBytes(const PanelLayout& layout) {
  if (layout.encoding->codebook != nullptr) return layout.tail_bits * (layout.encoding->block_size / 32) / 8;
  return static_cast<int>(CeilDiv(layout.GroupOffsetBit(layout.groups), 32)) * 4;
}

template <size_t kBytes>
void Interleave(const void* floats, int64_t count, int rows, int lane, std::byte* packed) {
  const auto* from = static_cast<const std::byte*>(floats);
  if (rows == 1) {
    std::memcpy(packed, from, count * kBytes);
    return;
  }
  for (int64_t i = 0; i < count; ++i) std::memcpy(packed + (i * kPanelRows + lane) * kBytes, from + i * kBytes, kBytes);
}

// Every weight of a model passes through here, so the width of a code is a template parameter. The layout is passed by
// value, so that the compiler knows that the stores cannot change it.
template <int kCodeBits>
void PackRow(const PanelLayout layout, const std::byte* stored, int64_t columns, int lane, std::byte* packed) {
  const Encoding encoding = *layout.encoding;
  if (!encoding.has_blocks()) return Interleave<kCodeBits / 8>(stored, columns, layout.rows, lane, packed);
  const bool has_fields = encoding.codebook == nullptr && layout.fields_at != layout.codes_at;
  for (int64_t left = columns; left > 0; left -= encoding.block_size) {
    Block block;
    encoding.read(stored, block);
    PackScales(layout, block, lane, packed);
    if (has_fields) PackGroupFields(layout, block, packed + layout.fields_at + 4 * lane);
    if (encoding.codebook != nullptr) {
      PackRecords(layout, block, lane, packed);
    } else if (encoding.has_integer_codes()) {
      for (int subblock = 0; subblock < encoding.block_size / 32; ++subblock) {
        PackSubblock<kCodeBits>(&block.codes[32 * subblock], layout.word_bytes,
                                packed + layout.SubblockAt(subblock) + 4 * lane);
      }
    } else {
      Interleave<1>(block.codes.data(), encoding.block_size, layout.rows, lane, packed + layout.codes_at);
    }
    stored += encoding.block_bytes;
    packed += layout.block_bytes;
  }
}

}  // namespace

PanelLayout::PanelLayout(const Encoding& described, int panel_rows)
    : encoding(&described),
      rows(panel_rows),
      word_bytes(4 * rows),
      scale_bytes(WidthInBits(encoding->scale_format) / 8),
      groups(encoding->has_blocks() ? encoding->block_size / encoding->group_size : 0),
      subblock_words(WordsPerSubblock(described)),
      tail_bits(encoding->codebook == nullptr ? 0 : RecordLayout(described).tail_bits()),
      offsets_at(scale_bytes * rows),
      fields_at(offsets_at + (encoding->has_offset ? 2 * rows : 0)),
      codes_at(fields_at + FieldBytes(*this) * rows),
      block_bytes(codes_at + encoding->block_size * subblock_words / 8 * rows) {}

TailPlane PanelLayout::TailPlaneOf(int bits) const {
  const int shift = tail_bits & -2 * bits;
  return {.bits = bits, .shift = shift, .at = fields_at + shift * (encoding->block_size / 32) / 8 * rows};
}

void PackRows(const PanelLayout& layout, Bytes rows, int64_t columns, std::byte* panels) {
  static const std::map<int, decltype(&PackRow<8>)> kByBits = {{2, PackRow<2>},   {3, PackRow<3>},  {4, PackRow<4>},
                                                               {5, PackRow<5>},   {6, PackRow<6>},  {8, PackRow<8>},
                                                               {16, PackRow<16>}, {32, PackRow<32>}};
  const auto pack_row = kByBits.at(layout.encoding->bits);
  const int64_t row_bytes = layout.encoding->RowBytes(columns);
  for (int row = 0; row < std::ssize(rows) / row_bytes; ++row) {
    pack_row(layout, &rows[row * row_bytes], columns, row % layout.rows,
             panels + row / layout.rows * layout.PanelBytes(columns));
  }
}

Block UnpackBlock(const PanelLayout& layout, const std::byte* panels, int64_t columns, int64_t row, int64_t index) {
  const std::byte* packed = panels + row / layout.rows * layout.PanelBytes(columns) + index * layout.block_bytes;
  const int64_t lane = row % layout.rows;
  Block block = {.scale = std::to_integer<uint32_t>(packed[lane])};
  for (int bits = 8; bits > 0; bits /= 2) {
    const BitPlane plane = BitPlane::Of(layout.encoding->bits, bits);
    for (int i = 0; i < 32 && (layout.encoding->bits & bits) != 0; ++i) {
      const std::byte byte = packed[layout.codes_at + plane.WordOf(i / 4) * layout.word_bytes + 4 * lane + i % 4];
      block.codes[i] |= (std::to_integer<int>(byte) >> plane.BitOf(i / 4) & ((1 << bits) - 1)) << plane.shift;
    }
  }
  return block;
}

}  // namespace gemcut::cpu
