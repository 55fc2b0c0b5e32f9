// The layout of packed matrices that every GPU reads. It is derived from an encoding's description.
//
// A run is 32 inputs of one row, and a panel is 8 rows. A panel is a list of planes, each an array of one kind of item
// as [run][row], so that neighbouring threads load neighbouring items:
//   - each code's low 4, 8, 16 or 32 bits, in planes of 16 bytes an item, and then any 2 and 1 bits above those. Four
//     consecutive codes, a quad, share a word if they fit it, one in each byte, and later quads take the higher bits;
//   - the group scales and offsets of a run, as one number cut into planes of 16, 8, 4 and 2 bits;
//   - the scale, with any offset above it, as [block][row];
//   - each row's exponent: the power of two that its weights are divided by to suit cooperative matrices.
// Nothing else is added to the encoding's own bits but padding: of a row to whole runs, and of a plane to 32 bytes.
#pragma once

#include <vector>

#include "ir/encodings/encoding.h"
#include "runtime/platform/file.h"

namespace gemcut::gpu {

inline constexpr int kPanelRows = 8;
inline constexpr int kRunInputs = 32;
inline constexpr int kQuadsPerRun = kRunInputs / 4;

// On its way into f16, a row's largest magnitude becomes 2^14 or more, and stays below 2^15.
inline constexpr int kTopExponent = 14;
inline constexpr int kExponentBias = 127;

struct Plane {
  int bits;    // That it holds of each code or number.
  int shift;   // Of those bits there.
  int64_t at;  // Words into the panel.
};

struct PlaneLayout {
  PlaneLayout(const Encoding& encoding, int64_t columns);

  // The words of a wide plane's part of a run are spread over planes of four.
  int64_t wide_words() const { return runs * kPanelRows * 4; }

  // Integer codes of 8 bits are stored as signed bytes.
  bool has_signed_codes() const { return encoding->has_integer_codes() && encoding->bits == 8; }

  const Encoding* encoding;
  int64_t columns;
  int64_t runs;
  int groups;      // In a run, each with a scale of its own: 1 or 2.
  int field_bits;  // Of a group's scale and offset together.
  std::vector<Plane> codes, fields;
  Plane scales = {};  // Of 0 bits if there are none.
  Plane exponents = {};
  int64_t panel_words = 0;
};

// Packs stored rows into consecutive panels. Rows that the last panel lacks become zeros.
void PackRows(const PlaneLayout& layout, Bytes rows, std::byte* panels);

}  // namespace gemcut::gpu
