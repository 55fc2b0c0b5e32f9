// Emits the reads of a packed matrix. The layout is in panels/layout.h.
#pragma once

#include "backends/cpu/panels/layout.h"
#include "backends/cpu/simd/instructions.h"
#include "backends/kernel/record_reader.h"
#include "ir/dialect/dialect.h"

namespace gemcut::cpu {

// A group's scale, and its offset if the encoding has any.
struct GroupFactors {
  Val scale, offset;
};

// Reads one block of `lanes` neighbouring rows of a panel. Every result has a lane for each row. With 0 lanes, results
// are scalars of one row.
class BlockReader {
 public:
  BlockReader(const Target& target, ir::MatrixType type, Val matrix, Val first_row, int lanes, Val block);

  // A reader of the same block, `rows` rows further down, at constant offsets. Its lanes must stay within one panel.
  BlockReader Down(int rows) const;

  // The group scales of a K-quant's super-block lie at bit offsets that only unrolled code can read. So that a loop can
  // take its subblocks, this first stores each group's factors in rows of kStripRows floats. Each subblock takes
  // FactorBytes().
  void StoreFactors(Val to, llvm::function_ref<GroupFactors(int group)> factors_of) const;
  static int64_t FactorBytes(const Encoding& encoding);

  // A reader of one subblock. `factors` is that subblock's part of what StoreFactors wrote. Codes that come
  // from a codebook are looked up here, so only such a reader has them.
  BlockReader Subblock(Val subblock, Val factors) const;
  bool has_stored_factors() const { return factors_.value() != nullptr; }

  // For integer codes: weight = Scale(group) * (level - zero point) + Offset(group).
  Val Levels(int quad) const;   // Four unsigned bytes in each i32. Quads count from the start of the block.
  Val Numbers(int quad) const;  // Signed bytes without the zero point, which must be 128.
  Val Scale(int group) const;
  Val Offset(int group) const;
  GroupFactors Factors(int group) const;

  // The raw fields behind those, once any codebook has given the codes. The two scales multiply to give Scale(group),
  // and cannot be read of a subblock.
  Val BitPlaneWord(BitPlane bit_plane, int quad) const;  // The word that holds this bit plane of the quad.
  Val BlockScale() const;
  Val IntegerGroupScale(int group) const;

  // Weight `index` of the block as f32, for any encoding.
  Val Weight(int index) const;

  // For integer codes and 0 lanes: the weights of a subblock, as a vector of f32 for each quad.
  Vals SubblockOfRow(int subblock) const;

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
  kernel::RecordReader Record(Val subblock) const;
  Vals LookUpCodes(Val subblock) const;

  const Target* target_;
  PanelLayout layout_;
  int lanes_;
  int64_t panel_bytes_;
  int lanes_down_ = 0;
  Val block_;
  Val lane_;     // The first row's lane in its panel.
  Val factors_;  // Null unless this reads one subblock.
  Vals codes_;   // That subblock's words of codes, if they come from a codebook.
};

// The largest value of a byte of Levels().
int LargestLevel(const Encoding& encoding);

}  // namespace gemcut::cpu
