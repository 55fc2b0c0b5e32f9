// The layout of packed matrices that every GPU reads. It is derived from an encoding's description.
//
// A subblock is 32 inputs of one row, and a panel is 8 rows. A panel is a structure of arrays. Each array is a plane,
// and holds one kind of item as [subblock][row], so that loads are coalesced:
//   - each code's low 4, 8, 16 or 32 bits, in planes of 16 bytes an item, and then any 2 and 1 bits above those. Four
//     consecutive codes, a quad, share a word if they fit it, one in each byte, and later quads take the higher bits;
//   - the group scales and offsets of a subblock, as one number cut into planes of 16, 8, 4 and 2 bits;
//   - the scale, with any offset above it, as [block][row];
//   - each row's exponent: the power of two that its weights are divided by to suit cooperative matrices.
// With a codebook, the whole words of the records in ir/encodings/record.h take the place of the codes, and their tails
// that of the group scales.
//
// Only padding is added to the encoding's own bits: of a row to a multiple of 32 inputs, and of a plane to 32 bytes.
#pragma once

#include <vector>

#include "ir/encodings/record.h"
#include "runtime/platform/file.h"

namespace gemcut::gpu {

inline constexpr int kPanelRows = 8;
inline constexpr int kSubblockInputs = 32;
inline constexpr int kQuadsPerSubblock = kSubblockInputs / 4;

// A row is scaled before it becomes f16, so that its largest magnitude lies in [2^14, 2^15).
inline constexpr int kTopExponent = 14;
inline constexpr int kExponentBias = 127;

struct Plane {
  int bits;    // The bits that it holds of each code or number.
  int shift;   // Their position in that code or number.
  int64_t at;  // Its offset in the panel, in words.
};

struct PlaneLayout {
  PlaneLayout(const Encoding& encoding, int64_t columns);

  // A plane of more than 4 bits is stored as several arrays of four words an item. This is the size of each.
  int64_t wide_words() const { return subblocks * kPanelRows * 4; }

  // Integer codes of 8 bits are stored as signed bytes.
  bool has_signed_codes() const { return encoding->has_integer_codes() && encoding->bits == 8; }

  const Encoding* encoding;
  int64_t columns;
  int64_t subblocks;
  int subblock_words;  // Of its codes.
  int groups;          // The groups in a subblock, each with its own scale: 1 or 2.
  int field_bits;      // The bits of a group's scale and offset together.
  std::vector<Plane> codes, fields;
  Plane scales = {};  // It has 0 bits if there are no scales.
  Plane exponents = {};
  int64_t panel_words = 0;
};

// The exponent of a row with these weights.
int8_t RowExponent(std::span<const float> weights);

// Packs stored rows into consecutive panels. Rows that the last panel lacks become zeros.
void PackRows(const PlaneLayout& layout, Bytes rows, std::byte* panels);

// The reverse, for one block of an encoding that has only 32 integer codes and a scale of a byte.
Block UnpackBlock(const PlaneLayout& layout, const std::byte* panels, int64_t row, int64_t index);

}  // namespace gemcut::gpu
