#include "backends/gpu/planes/layout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "runtime/platform/arithmetic.h"

namespace gemcut::gpu {
namespace {

using SubblockWords = std::array<uint32_t, kSubblockInputs>;

uint32_t Low(uint32_t value, int bits) { return bits == 32 ? value : value & ((1U << bits) - 1); }

// Fills in one row of a panel that starts as zeros.
class RowPacker {
 public:
  RowPacker(const PlaneLayout& layout, uint32_t* panel, int row) : layout_(layout), panel_(panel), row_(row) {}

  void PackFloats(Bytes stored) {
    const size_t subblock_bytes = kSubblockInputs * layout_.encoding->block_bytes;
    for (int64_t subblock = 0; subblock < layout_.subblocks; ++subblock) {
      SubblockWords words = {};
      const Bytes rest = stored.subspan(subblock * subblock_bytes);
      std::memcpy(words.data(), rest.data(), std::min(subblock_bytes, rest.size()));
      PutWords(layout_.codes.front(), subblock, words);
    }
  }

  void PackBlocks(Bytes stored) {
    const Encoding& encoding = *layout_.encoding;
    const int subblocks = encoding.block_size / kSubblockInputs;
    for (int64_t index = 0; index < layout_.columns / encoding.block_size; ++index) {
      Block block;
      encoding.read(&stored[index * encoding.block_bytes], block);
      if (layout_.scales.bits != 0) {
        Put(layout_.scales, index, encoding.has_offset ? Low(block.scale, 16) | block.offset << 16 : block.scale);
      }
      if (encoding.codebook != nullptr) {
        PutRecords(block, index * subblocks, subblocks);
        continue;
      }
      for (int subblock = 0; subblock < subblocks; ++subblock) {
        for (const Plane& plane : layout_.codes)
          PutCodes(plane, index * subblocks + subblock, &block.codes[subblock * kSubblockInputs]);
        for (const Plane& plane : layout_.fields)
          Put(plane, index * subblocks + subblock, Fields(block, subblock) >> plane.shift);
      }
    }
  }

  void PackExponent(std::span<const float> weights) { Put(layout_.exponents, 0, int32_t{RowExponent(weights)}); }

 private:
  uint32_t Fields(const Block& block, int subblock) const {
    const Encoding& encoding = *layout_.encoding;
    uint32_t fields = 0;
    for (int i = 0, group = subblock * layout_.groups; i < layout_.groups; ++i, ++group) {
      const uint32_t scale = Low(static_cast<uint8_t>(block.group_scales[group]), encoding.group_scale_bits);
      const uint32_t offset = Low(block.group_offsets[group], encoding.group_offset_bits);
      fields |= (scale | offset << encoding.group_scale_bits) << i * layout_.field_bits;
    }
    return fields;
  }

  void Put(const Plane& plane, int64_t step, uint32_t value) {
    const int64_t bit = (step * kPanelRows + row_) * plane.bits;
    panel_[plane.at + bit / 32] |= Low(value, plane.bits) << bit % 32;
  }

  void PutRecords(const Block& block, int64_t first, int subblocks) {
    const RecordLayout record(*layout_.encoding);
    for (int subblock = 0; subblock < subblocks; ++subblock) {
      const RecordLayout::Words words = record.Pack(block, subblock);
      for (const Plane& plane : layout_.codes) PutWords(plane, first + subblock, std::span(words).subspan(plane.shift));
      for (const Plane& plane : layout_.fields)
        Put(plane, first + subblock, words[layout_.subblock_words] >> plane.shift);
    }
  }

  void PutCodes(const Plane& plane, int64_t subblock, const uint8_t* codes) {
    std::array<uint32_t, kQuadsPerSubblock> quads;
    std::memcpy(quads.data(), codes, sizeof quads);
    const uint32_t flip = layout_.has_signed_codes() ? 0x80808080 : 0;
    const uint32_t mask = Low(0xFF, plane.bits) * 0x01010101;
    SubblockWords words;
    std::fill_n(words.begin(), kQuadsPerSubblock, 0);
    for (int quad = 0; quad < kQuadsPerSubblock; ++quad) {
      words[quad * plane.bits / 8] |= ((quads[quad] ^ flip) >> plane.shift & mask) << quad * plane.bits % 8;
    }
    PutWords(plane, subblock, words);
  }

  // A subblock has a word for each bit of the plane.
  void PutWords(const Plane& plane, int64_t subblock, std::span<const uint32_t> words) {
    const int width = std::min(plane.bits, 4);
    uint32_t* item = panel_ + plane.at + (subblock * kPanelRows + row_) * width;
    for (int word = 0; word < plane.bits; ++word) item[word / 4 * layout_.wide_words() + word % 4] = words[word];
  }

  const PlaneLayout& layout_;
  uint32_t* panel_;
  int row_;
};

}  // namespace

PlaneLayout::PlaneLayout(const Encoding& encoding, int64_t columns)
    : encoding(&encoding),
      columns(columns),
      subblocks(CeilDiv(columns, kSubblockInputs)),
      subblock_words(WordsPerSubblock(encoding)),
      groups(encoding.group_size == 16 ? 2 : 1),
      field_bits(encoding.group_scale_bits + encoding.group_offset_bits) {
  const auto add = [&](int bits, int shift, int64_t numbers) {
    const Plane plane = {bits, shift, panel_words};
    panel_words += RoundUp(CeilDiv(numbers * kPanelRows * bits, 32), 8);
    return plane;
  };
  for (int bits = 32; bits > 0; bits /= 2) {
    if ((subblock_words & bits) != 0)
      codes.push_back(add(bits, subblock_words & -2 * bits, subblocks * kSubblockInputs));
  }
  const int all = encoding.codebook == nullptr ? groups * field_bits : RecordLayout(encoding).tail_bits();
  for (int bits = 16; bits > 0; bits /= 2) {
    if ((all & bits) != 0) fields.push_back(add(bits, all & -2 * bits, subblocks));
  }
  scales = add(WidthInBits(encoding.scale_format) + (encoding.has_offset ? 16 : 0), 0, columns / encoding.block_size);
  exponents = add(32, 0, 1);
}

int8_t RowExponent(std::span<const float> weights) {
  int32_t largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::bit_cast<int32_t>(weight) & INT32_MAX);
  const int32_t exponent = std::max((largest >> 23) - kExponentBias - kTopExponent, 1 - kExponentBias);
  return static_cast<int8_t>(largest == 0 ? 0 : exponent);
}

void PackRows(const PlaneLayout& layout, Bytes rows, std::byte* panels) {
  const int64_t row_bytes = layout.encoding->RowBytes(layout.columns);
  const int64_t count = std::ssize(rows) / row_bytes;
  std::vector<uint32_t> words(CeilDiv(count, kPanelRows) * layout.panel_words);
  std::vector<float> weights(layout.columns);
  for (int64_t row = 0; row < count; ++row) {
    RowPacker packer(layout, &words[row / kPanelRows * layout.panel_words], static_cast<int>(row % kPanelRows));
    const Bytes stored = rows.subspan(row * row_bytes, row_bytes);
    layout.encoding->has_blocks() ? packer.PackBlocks(stored) : packer.PackFloats(stored);
    Decode(*layout.encoding, stored, weights);
    packer.PackExponent(weights);
  }
  std::memcpy(panels, words.data(), words.size() * sizeof words[0]);
}

Block UnpackBlock(const PlaneLayout& layout, const std::byte* panels, int64_t row, int64_t index) {
  const std::byte* panel = panels + row / kPanelRows * layout.panel_words * 4;
  const int64_t item = index * kPanelRows + row % kPanelRows;
  Block block = {.scale = std::to_integer<uint32_t>(panel[layout.scales.at * 4 + item])};
  for (const Plane& plane : layout.codes) {
    for (int i = 0; i < kSubblockInputs; ++i) {
      const int bit = i / 4 * plane.bits, word = bit / 8;
      const int64_t at = plane.at + item * std::min(plane.bits, 4) + word / 4 * layout.wide_words() + word % 4;
      const auto byte = std::to_integer<uint32_t>(panel[4 * at + i % 4]) ^ (layout.has_signed_codes() ? 0x80 : 0);
      block.codes[i] |= Low(byte >> bit % 8, plane.bits) << plane.shift;
    }
  }
  return block;
}

}  // namespace gemcut::gpu
