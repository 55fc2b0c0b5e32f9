// Emits the reads of a packed matrix. The layout is in panels/layout.h.
#pragma once

#include "backends/cpu/instructions.h"
#include "backends/cpu/panels/layout.h"
#include "ir/dialect.h"

namespace gemcut::cpu {

// One block of `lanes` neighbouring rows of a panel. Every result has a lane for each row, and for 0 lanes is the
// scalar of one row.
class BlockReader {
 public:
  BlockReader(const Target& target, ir::MatrixType type, Val matrix, Val first_row, int lanes, Val block);

  // The start of the block, for all the panel's rows.
  Val address() const { return block_; }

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
  Val Dequantize(Val levels, int group) const;
  Val Codes(int quad) const;
  Val LookUp(Val codes, int plus) const;
  Val Word(int at) const;
  Val Float(FloatFormat format, int bytes, int at) const;
  Val Field(int bit, int bits, bool is_signed) const;
  Val GroupScale(int group) const;

  const Target* target_;
  PanelLayout layout_;
  int lanes_;
  Val block_;
  Val lane_;  // Of the first row, in its panel.
};

// The most that a byte of Levels() can be.
int LargestLevel(const Encoding& encoding);

}  // namespace gemcut::cpu
