// The layout of packed matrices, which every CPU target reads. It is derived from an encoding's description.
//
// A panel holds 16 rows of the matrix side by side, so that each lane of a vector is one output and no sum across lanes
// is needed. It is a run of blocks, and a block of a float encoding is just 16 floats. A quantized block has:
//   - 16 f16 scales, then 16 f16 offsets if the encoding has them;
//   - words of 16 lanes by 32 bits, which hold each row's group scales and then group offsets, as one stream of bits;
//   - for each 32 inputs, the codes in planes of 8, 4, 2 and 1 bits. The four bytes of a lane belong to a quad, four
//     consecutive inputs, and a narrow plane stacks successive quads in the same word, lowest bits first.
// No bit is added to the encoding's own, except that rows are padded with zeros to a multiple of kStripRows.
#pragma once

#include <vector>

#include "ir/encoding.h"
#include "runtime/platform/file.h"

namespace gemcut::cpu {

inline constexpr int kPanelRows = 16;
inline constexpr int kStripRows = 64;  // The outputs of one work item of a matmul.
inline constexpr int kWordBytes = 4 * kPanelRows;
inline constexpr int kQuadsPerRun = 8;  // A run is 32 inputs.

struct PanelLayout {
  explicit PanelLayout(const Encoding& encoding);

  struct Plane {
    int bits;
    int shift;       // Of these bits in a code.
    int first_word;  // In a run.

    int WordOf(int quad) const { return first_word + quad * bits / 8; }
    int BitOf(int quad) const { return quad * bits % 8; }
  };

  int64_t PanelBytes(int64_t columns) const { return columns / encoding->block_size * block_bytes; }
  int RunAt(int run) const { return codes_at + run * encoding->bits * kWordBytes; }

  // Where a group's fields start in the stream of bits.
  int GroupScaleBit(int group) const { return group * encoding->group_scale_bits; }
  int GroupOffsetBit(int group) const { return GroupScaleBit(groups) + group * encoding->group_offset_bits; }

  const Encoding* encoding;
  int groups = 0;
  int offsets_at = 0;  // These three are bytes into a block.
  int fields_at = 0;
  int codes_at = 0;
  int block_bytes = 0;
  std::vector<Plane> planes;
};

// Packs up to 16 stored rows of `columns` weights into `panel`, which starts as zeros.
void PackPanel(const PanelLayout& layout, Bytes rows, int64_t columns, std::span<std::byte> panel);

}  // namespace gemcut::cpu
