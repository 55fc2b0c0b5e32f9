// Unpacks a matrix in planes, whatever its encoding.
#pragma once

#include "backends/gpu/frame.h"

namespace gemcut::gpu {

// Every thread must reach its constructor.
class Matrix {
 public:
  Matrix(Frame& frame, mlir::Value argument);

  const PlaneLayout& layout() const { return layout_; }
  Val Exponent(Val row) const;  // See PlaneLayout.

 private:
  friend class Run;
  Frame* frame_;
  PlaneLayout layout_;
  Memory words_;
  Memory pairs_;  // For a table: the two numbers, as bytes, of each two codes.
  Val first_row_;
};

// 32 consecutive weights of one packed row. A weight is its number times the scale of its group, plus any offset.
class Run {
 public:
  Run(const Matrix& matrix, Val row, Val run);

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
  Vals QuadNumbers(Index quad, const Fetch& word) const;

  auto WholePlanes() const;
  Val Item(const Plane& plane, Val step) const;
  Val Scaled(Val number, Val scale, Val offset) const;
  void ReadScales();

  const Matrix& matrix_;
  const PlaneLayout& layout_;
  Val panel_, lane_, run_;
  Vals scales_, offsets_;
};

}  // namespace gemcut::gpu
