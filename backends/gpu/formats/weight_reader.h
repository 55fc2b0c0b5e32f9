// Unpacks a matrix in planes, whatever its encoding.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

class Matrix {
 public:
  Matrix(Frame& frame, mlir::Value argument);

  // Fills the shared memory that an encoding with a table needs. Every thread must get here before any makes a Run.
  void LoadTable();

  const PlaneLayout& layout() const { return layout_; }
  Val RangeScale(Val row) const;  // The power of two that brings the row into the range of f16.

  // Loads a run's words: its codes plane by plane, those with its group scales, and that with its block's scale.
  Vals Fetch(Val row, Val run) const;
  int FetchedWords() const;

 private:
  friend class Run;
  Val PanelOf(Val row) const { return (row - first_row_) / kPanelRows; }
  Val BlockOf(Val run) const { return run / (layout_.encoding->block_size / kRunInputs); }

  Frame* frame_;
  PlaneLayout layout_;
  Memory words_;
  Memory pairs_;  // For a table: the two numbers, as bytes, of each two codes.
  Val first_row_;
};

// 32 consecutive weights of one packed row. A weight is its number times the scale of its group, plus any offset.
class Run {
 public:
  Run(const Matrix& matrix, Val row, Val run, llvm::ArrayRef<Val> fetched);
  Run(const Matrix& matrix, Val row, Val run) : Run(matrix, row, run, matrix.Fetch(row, run)) {}

  const Vals& scales() const { return scales_; }
  Vals offsets() const { return has_offset() ? offsets_ : Vals(); }

  // For integer codes: a word for each quad, with the numbers plus bias() as signed bytes.
  Vals Bytes() const;
  int bias() const;
  Vals UnbiasedBytes() const;

  Vals Weights() const;
  Vals WeightsTimes(Val power_of_two) const;

  // One of those, which loads no more than its quad.
  Val Weight(Val index) const;

 private:
  int groups() const { return layout_.groups; }
  bool has_offset() const { return layout_.encoding->has_offset; }

  // `word(plane, i)` gives a word of the run. The quad, and so `i`, is an int or a Val.
  template <typename Index, typename Fetch>
  Val QuadBytes(Index quad, const Fetch& word) const;
  template <typename Index, typename Fetch>
  Vals QuadCodes(Index quad, const Fetch& word) const;

  auto WholePlanes() const;
  Val Item(const Plane& plane, Val step, Val word) const;
  Val Scaled(Val code, Val scale, Val offset) const;
  void ReadScales(llvm::ArrayRef<Val> words);

  const Matrix& matrix_;
  const PlaneLayout& layout_;
  Val panel_, lane_, run_;
  Vals codes_, scales_, offsets_;
};

}  // namespace gemcut::gpu
