// The layout of packed matrices, which every CPU target reads. It is derived from an encoding's description.
//
// A panel holds 16 rows of the matrix side by side, so that each lane of a vector is one output and no sum across lanes
// is needed. It is a run of blocks, each with those of these parts that its encoding has:
//   - 16 scales, then 16 f16 offsets;
//   - words of 16 lanes by 32 bits, which hold each row's group scales and then group offsets, as one stream of bits;
//   - for each input, 16 float codes;
//   - for each 32 inputs, integer codes in planes of 8, 4, 2 and 1 bits. The four bytes of a lane belong to a quad,
//     four consecutive inputs, and a narrow plane stacks successive quads in the same word, lowest bits first.
// No bit is added to the encoding's own, except that the stream fills whole words, and that the rows of a matrix, or of
// each expert, are padded with zeros to a multiple of kStripRows.
//
// Lines are the same with one row to a panel, and no padding rows.
#pragma once

#include "ir/encodings/encoding.h"
#include "runtime/platform/file.h"

namespace gemcut::cpu {

inline constexpr int kPanelRows = 16;
inline constexpr int kStripRows = 64;   // The outputs of one work item of a matmul.
inline constexpr int kQuadsPerRun = 8;  // A run is 32 inputs.

// Some of the bits of each code in a run.
struct Plane {
  int bits;
  int shift;  // Of these bits in a code. A run has a word for each bit, so this is also the plane's first word.

  // The plane of `bits` bits, which codes have if that is a binary digit of their width. Wider planes come first.
  static constexpr Plane Of(int code_bits, int bits) { return {.bits = bits, .shift = code_bits & -2 * bits}; }

  constexpr int WordOf(int quad) const { return shift + quad * bits / 8; }
  constexpr int BitOf(int quad) const { return quad * bits % 8; }
  constexpr uint32_t Mask() const { return ((1U << bits) - 1) * 0x01010101; }  // Of a quad, at its bytes' lowest bits.
};

struct PanelLayout {
  explicit PanelLayout(const Encoding& encoding, int rows = kPanelRows);

  int64_t PanelBytes(int64_t columns) const { return columns / encoding->block_size * block_bytes; }
  int RunAt(int run) const { return codes_at + run * encoding->bits * word_bytes; }

  // Where a group's fields start in the stream of bits.
  int GroupScaleBit(int group) const { return group * encoding->group_scale_bits; }
  int GroupOffsetBit(int group) const { return GroupScaleBit(groups) + group * encoding->group_offset_bits; }

  const Encoding* encoding;
  int rows;  // In a panel.
  int word_bytes;
  int scale_bytes;  // Of one row's.
  int groups;
  int offsets_at;  // These three are bytes into a block.
  int fields_at;
  int codes_at;
  int block_bytes;
};

// Packs stored rows of `columns` weights into consecutive panels. Lanes that get no row are left as they were.
void PackRows(const PanelLayout& layout, Bytes rows, int64_t columns, std::byte* panels);

}  // namespace gemcut::cpu
