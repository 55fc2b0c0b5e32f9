// Unpacks a matrix in planes, whatever its encoding.
#pragma once

#include "backends/gpu/simt/frame.h"
#include "backends/kernel/record_reader.h"

namespace gemcut::gpu {

class Matrix {
 public:
  Matrix(Frame& frame, mlir::Value argument);

  // Copies an encoding's lookup table, if it has one, into shared memory. Every thread must get here before any makes a
  // Subblock.
  void LoadTable();

  const PlaneLayout& layout() const { return layout_; }
  Val RangeScale(Val row) const;  // The power of two that brings the row into the range of f16.

  // Loads a subblock's words: its codes plane by plane, then its group scales, then its block's scale.
  Vals Fetch(Val row, Val subblock) const;
  int FetchedWords() const;

 private:
  friend class Subblock;
  Val PanelOf(Val row) const { return (row - first_row_) / kPanelRows; }
  Val BlockOf(Val subblock) const { return subblock / (layout_.encoding->block_size / kSubblockInputs); }
  Val LookUpEntries(Val first, Val second) const;

  Frame* frame_;
  PlaneLayout layout_;
  Memory words_;
  Memory pairs_;  // The lookup table, which maps each pair of codes to their two numbers, as bytes.
  Val first_row_;
};

// 32 consecutive weights of one packed row. A weight is its number times the scale of its group, plus any offset.
class Subblock {
 public:
  Subblock(const Matrix& matrix, Val row, Val subblock, llvm::ArrayRef<Val> fetched);
  Subblock(const Matrix& matrix, Val row, Val subblock)
      : Subblock(matrix, row, subblock, matrix.Fetch(row, subblock)) {}

  const Vals& scales() const { return scales_; }
  Vals offsets() const { return has_offset() ? offsets_ : Vals(); }

  // For integer codes: a word for each quad, with the numbers plus bias() as signed bytes.
  Vals Bytes() const;
  int bias() const;
  Vals UnbiasedBytes() const;

  Vals Weights() const;
  Vals WeightsTimes(Val power_of_two) const;

  // One weight. Without a codebook, this loads no more than its quad.
  Val Weight(Val index) const;

 private:
  int groups() const { return layout_.groups; }
  bool has_offset() const { return layout_.encoding->has_offset; }

  // `word(plane, i)` gives a word of the subblock. The quad, and so `i`, is an int or a Val.
  template <typename Index, typename Fetch>
  Val QuadBytes(Index quad, const Fetch& word) const;
  template <typename Index, typename Fetch>
  Vals QuadCodes(Index quad, const Fetch& word) const;

  auto FetchedPlanes() const;
  Val Item(const Plane& plane, Val step, Val word) const;
  Val Scaled(Val code, Val scale, Val offset) const;
  Val Fields(llvm::ArrayRef<Val> words) const;
  void ReadScales(Val word, llvm::function_ref<std::pair<Val, int>(int group)> fields_of);

  const Matrix& matrix_;
  const PlaneLayout& layout_;
  Val panel_, lane_, subblock_;
  std::vector<Plane> planes_;  // Those of the codes, once any codebook has given them.
  Vals codes_, scales_, offsets_;
};

}  // namespace gemcut::gpu
