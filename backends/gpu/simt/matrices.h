// Cooperative matrices, which the threads of a subgroup hold jointly and multiply on tensor cores, and their operands.
#pragma once

#include "backends/gpu/simt/workgroup.h"

namespace gemcut::gpu {

// A strided matrix in an array. `first` and `stride` count the array's elements, which in a buffer are four words.
struct MatrixView {
  Memory memory;
  Val first;
  int64_t stride;
};

// Operations on matrices of the workgroup's shape. Which thread holds which element is opaque, so results are read back
// through shared memory.
class CoopMatrices : public MatrixShape {
 public:
  explicit CoopMatrices(Workgroup& workgroup)
      : MatrixShape(workgroup.capabilities().matrices.value()), workgroup_(workgroup) {}

  // Both operands are contiguous along k.
  Val LoadLeft(const MatrixView& rows) const;
  Val LoadRight(const MatrixView& columns) const;
  static Val MultiplyAdd(Val left, Val right, Val sums);

  // The remaining functions work on accumulators of [m][n].
  Val Zeros() const;
  Val IntegerZeros() const;
  static void Store(const MatrixView& rows, Val sums);

  // These broadcast an array of floats that has one for each row, or one for each column.
  Val BroadcastRows(const Memory& floats, Val first) const;
  Val BroadcastColumns(const Memory& floats, Val first) const;

  // Elementwise operations.
  static Val Add(Val a, Val b);
  static Val Multiply(Val a, Val b);
  Val ToFloats(Val integers) const;

 private:
  Workgroup& workgroup_;
};

// Divides a block of [m][n] matrices among the subgroups, into the rectangles that need the fewest operand loads.
struct SubgroupGrid {
  // Each row or column of matrices costs `loads_per_row` or `loads_per_column`.
  SubgroupGrid(Workgroup& workgroup, int block_rows, int block_columns, int loads_per_row, int loads_per_column);

  // The corner of a subgroup's i-th row or j-th column of matrices.
  Val Row(Val i) const { return first_row + I32(i) * shape.m; }
  Val Column(Val j) const { return first_column + I32(j) * shape.n; }

  MatrixShape shape;
  int rows = 0, columns = 0;  // The size of one subgroup's rectangle, in matrices.
  Val first_row, first_column;
};

// Packs floats into operand words. In f16 they can be split into a high and a low term, one after the other, whose sum
// has 21 bits.
Vals PackOperands(Workgroup& workgroup, MatrixShape::OperandType operands, llvm::ArrayRef<Val> values, int terms = 1);

// A row is divided by a power of two before it becomes f16, so that its largest magnitude lies in [2^14, 2^15). This
// returns that power, from the bits of the magnitude.
Val RangeScale(Val largest_bits);
Val InverseOfPowerOfTwo(Val x);

}  // namespace gemcut::gpu
