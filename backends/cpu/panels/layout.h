// The layout of packed matrices, which every CPU target reads. It is derived from an encoding's description.
//
// A panel interleaves 16 rows of the matrix, so that each lane of a vector is one output and no sum across lanes is
// needed. A subblock is 32 consecutive inputs, and a quad is four. A panel is a sequence of blocks, each with whichever
// of these its encoding has:
//   - 16 scales, then 16 f16 offsets;
//   - words of 16 lanes by 32 bits, which hold each row's group scales and then group offsets, as one stream of bits;
//   - for each input, 16 float codes;
//   - for each subblock, integer codes in bit planes of 8, 4, 2 and 1 bits. The four bytes of a lane hold a quad, and a
//     narrow bit plane stacks successive quads in the same word, lowest bits first.
// With a codebook, the scales are followed by the records of ir/encodings/record.h instead: their tails, in planes of
// 16, 8, 4 and 2 bits, and then each one's whole words. A narrow plane stacks successive subblocks in the same byte.
//
// No bit is added to the encoding's own, except that the stream is padded to a word, and that the rows of a matrix, or
// of each expert, are padded with zeros to a multiple of kStripRows.
//
// The layout `lines` is the same with one row to a panel, and no padding rows.
#pragma once

#include "ir/encodings/record.h"
#include "runtime/platform/file.h"

namespace gemcut::cpu {

inline constexpr int kPanelRows = 16;
inline constexpr int kStripRows = 64;  // The outputs of one work item of a matmul.
inline constexpr int kQuadsPerSubblock = 8;

// Some of the bits of each code in a subblock. A 5-bit code has a bit plane of 4 bits and one of 1.
struct BitPlane {
  int bits;
  int shift;  // Their position in a code. A subblock has a word for each bit, so this is also their first word.

  // The bit plane of `bits` bits, which exists if `bits` is a binary digit of `code_bits`. Wider ones come first.
  static constexpr BitPlane Of(int code_bits, int bits) { return {.bits = bits, .shift = code_bits & -2 * bits}; }

  constexpr int WordOf(int quad) const { return shift + quad * bits / 8; }
  constexpr int BitOf(int quad) const { return quad * bits % 8; }
  constexpr uint32_t Mask() const { return ((1U << bits) - 1) * 0x01010101; }  // Selects one quad, shifted to bit 0.
};

// Some of the bits of each record's tail.
struct TailPlane {
  int bits;
  int shift;  // Their position in a tail.
  int at;     // The plane's byte offset in a block.

  int item_bytes() const { return bits == 16 ? 2 : 1; }
};

struct PanelLayout {
  explicit PanelLayout(const Encoding& encoding, int rows = kPanelRows);

  int64_t PanelBytes(int64_t columns) const { return columns / encoding->block_size * block_bytes; }
  int SubblockAt(int subblock) const { return codes_at + subblock * subblock_words * word_bytes; }

  // The plane of `bits` bits, which exists if `bits` is a binary digit of tail_bits. Wider ones come first.
  TailPlane TailPlaneOf(int bits) const;

  // Where a group's fields start in the stream of bits.
  int GroupScaleBit(int group) const { return group * encoding->group_scale_bits; }
  int GroupOffsetBit(int group) const { return GroupScaleBit(groups) + group * encoding->group_offset_bits; }

  const Encoding* encoding;
  int rows;  // The rows in a panel.
  int word_bytes;
  int scale_bytes;  // The size of one row's scale.
  int groups;
  int subblock_words;
  int tail_bits;   // 0 without a codebook.
  int offsets_at;  // These three are byte offsets in a block.
  int fields_at;
  int codes_at;
  int block_bytes;
};

// Packs stored rows of `columns` weights into consecutive panels. Lanes that get no row are left as they were.
void PackRows(const PanelLayout& layout, Bytes rows, int64_t columns, std::byte* panels);

// The reverse, for one block of an encoding that has only 32 integer codes and a scale of a byte.
Block UnpackBlock(const PanelLayout& layout, const std::byte* panels, int64_t columns, int64_t row, int64_t index);

}  // namespace gemcut::cpu
