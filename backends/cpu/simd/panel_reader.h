// Emits the reads of a packed matrix. The layout is in panels/layout.h.
#pragma once

#include "backends/cpu/panels/layout.h"
#include "backends/cpu/simd/instructions.h"
#include "ir/dialect/dialect.h"

namespace gemcut::cpu {

// One block of `lanes` neighbouring rows of a panel. Every result has a lane for each row, and for 0 lanes is the
// scalar of one row.
class BlockReader {
 public:
  BlockReader(const Target& target, ir::MatrixType type, Val matrix, Val first_row, int lanes, Val block);

  // The same block of later rows, at addresses that differ by constants. Those within a panel must not leave it.
  BlockReader Down(int rows) const;

  // The fields of a long block lie at bits that only unrolled code can read. So that a loop can take its runs, this
  // first stores their scales and offsets, in rows of kStripRows floats: FactorBytes() for each run.
  void StoreFactors(Val to) const;
  static int64_t FactorBytes(const Encoding& encoding);

  // One run, as if it were the whole block, with its own share of what StoreFactors wrote.
  BlockReader Run(Val run, Val factors) const;

  // For integer codes: weight = Scale(group) * level + Bias(group), where a level is a code's number plus the zero
  // point.
  Val Levels(int quad) const;   // Four unsigned bytes in each i32. Quads count from the start of the block.
  Val Numbers(int quad) const;  // Likewise, but signed and with no zero point, which must be 128.
  Val Scale(int group) const;
  Val Bias(int group) const;

  // What those are made from.
  Val PlaneWord(Plane plane, int quad) const;  // Has this plane's bits of the quad, among those of other quads.
  Val Offset(int group) const;

  // Weight `index` of the block as f32, for any encoding.
  Val Weight(int index) const;

  // For integer codes and 0 lanes: the four weights of a quad, as a vector of f32.
  Val QuadOfRow(int quad) const;

 private:
  static int64_t FactorAt(const Encoding& encoding, int group);
  Val Dequantize(Val levels, int group) const;
  Val Codes(int quad) const;
  Val LookUp(Val codes, int plus) const;
  Val Address(int bytes, int at) const;
  Val Word(int at) const;
  Val Float(FloatFormat format, int bytes, int at) const;
  Val Field(int bit, int bits, bool is_signed) const;
  Val GroupScale(int group) const;

  const Target* target_;
  PanelLayout layout_;
  int lanes_;
  int64_t panel_bytes_;
  int lanes_down_ = 0;
  Val block_;
  Val lane_;     // Of the first row, in its panel.
  Val factors_;  // None but for a run.
};

// The most that a byte of Levels() can be.
int LargestLevel(const Encoding& encoding);

}  // namespace gemcut::cpu
