#include "backends/cpu/panels/layout.h"

#include <array>
#include <cstring>

#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

template <typename T>
void Put(std::byte* place, T value) {
  std::memcpy(place, &value, sizeof value);
}

void PackGroupFields(const PanelLayout& layout, const Block& block, std::byte* lane) {
  std::array<uint32_t, 2 * kMaxGroups / 4 + 1> stream = {};
  const auto add = [&](int bit, uint8_t field) {
    const uint64_t placed = uint64_t{field} << (bit % 32);
    stream[bit / 32] |= static_cast<uint32_t>(placed);
    stream[bit / 32 + 1] |= static_cast<uint32_t>(placed >> 32);
  };
  for (int group = 0; group < layout.groups; ++group) {
    if (layout.encoding->group_scale_bits != 0) add(layout.GroupScaleBit(group), block.group_scales[group]);
    if (layout.encoding->group_offset_bits != 0) add(layout.GroupOffsetBit(group), block.group_offsets[group]);
  }
  for (int word = 0; layout.fields_at + word * kWordBytes < layout.codes_at; ++word) {
    Put(lane + layout.fields_at + word * kWordBytes, stream[word]);
  }
}

void PackRun(const PanelLayout& layout, const uint8_t* codes, std::byte* lane) {
  std::array<uint32_t, kQuadsPerRun> quads;
  std::memcpy(quads.data(), codes, sizeof quads);
  std::array<uint32_t, 8> words = {};
  for (const PanelLayout::Plane& plane : layout.planes) {
    const uint32_t mask = ((1U << plane.bits) - 1) * 0x01010101;
    for (int quad = 0; quad < kQuadsPerRun; ++quad) {
      words[plane.WordOf(quad)] |= (quads[quad] >> plane.shift & mask) << plane.BitOf(quad);
    }
  }
  for (int word = 0; word < layout.encoding->bits; ++word) Put(lane + word * kWordBytes, words[word]);
}

void PackBlock(const PanelLayout& layout, const std::byte* stored, int64_t row, std::byte* packed) {
  Block block;
  layout.encoding->read(stored, block);
  Put<uint16_t>(packed + 2 * row, block.scale);
  if (layout.encoding->has_offset) Put(packed + layout.offsets_at + 2 * row, block.offset);
  if (layout.fields_at != layout.codes_at) PackGroupFields(layout, block, packed + 4 * row);
  for (int run = 0; run < layout.encoding->block_size / 32; ++run) {
    PackRun(layout, &block.codes[32 * run], packed + layout.RunAt(run) + 4 * row);
  }
}

template <size_t kBytes>
void InterleaveFloats(const std::byte* stored, int64_t columns, int64_t row, std::byte* panel) {
  for (int64_t i = 0; i < columns; ++i)
    std::memcpy(panel + (i * kPanelRows + row) * kBytes, stored + i * kBytes, kBytes);
}

}  // namespace

PanelLayout::PanelLayout(const Encoding& described) : encoding(&described) {
  if (!encoding->quantized()) {
    block_bytes = kPanelRows * encoding->block_bytes;
    return;
  }
  groups = encoding->block_size / encoding->group_size;
  offsets_at = 2 * kPanelRows;
  fields_at = offsets_at + (encoding->has_offset ? 2 * kPanelRows : 0);
  codes_at = fields_at + static_cast<int>(CeilDiv(GroupOffsetBit(groups), 32)) * kWordBytes;
  block_bytes = RunAt(encoding->block_size / 32);
  // A plane of b bits takes b words a run, so the bits before it count both its shift and its first word.
  for (int bits = 8, placed = 0; bits > 0; bits /= 2) {
    if ((encoding->bits & bits) == 0) continue;
    planes.push_back({.bits = bits, .shift = placed, .first_word = placed});
    placed += bits;
  }
}

void PackPanel(const PanelLayout& layout, Bytes rows, int64_t columns, std::span<std::byte> panel) {
  const Encoding& encoding = *layout.encoding;
  const int64_t row_bytes = encoding.RowBytes(columns);
  for (int64_t row = 0; row < std::ssize(rows) / row_bytes; ++row) {
    const std::byte* stored = rows.data() + row * row_bytes;
    if (!encoding.quantized()) {
      (encoding.bits == 32 ? InterleaveFloats<4> : InterleaveFloats<2>)(stored, columns, row, panel.data());
      continue;
    }
    for (int64_t block = 0; block < columns / encoding.block_size; ++block) {
      PackBlock(layout, stored + block * encoding.block_bytes, row, panel.data() + block * layout.block_bytes);
    }
  }
}

}  // namespace gemcut::cpu
