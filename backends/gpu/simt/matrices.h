// Cooperative matrices, which a subgroup holds between its threads, and the factors that they multiply.
#pragma once

#include "backends/gpu/simt/workgroup.h"

namespace gemcut::gpu {

// Lines of a matrix in an array. Both numbers count the array's elements, which in a buffer are of four words.
struct Lines {
  Memory memory;
  Val first;
  int64_t stride;
};

// Of the workgroup's shape. Which thread has which element is not known, so results come back through shared memory.
class Matrices : public MatrixShape {
 public:
  explicit Matrices(Workgroup& workgroup)
      : MatrixShape(workgroup.abilities().matrices.value()), workgroup_(workgroup) {}

  // Both kinds of factor lie as lines along k.
  Val LoadLeft(const Lines& rows) const;
  Val LoadRight(const Lines& columns) const;
  static Val MultiplyAdd(Val left, Val right, Val sums);

  // The rest are of [m][n].
  Val Zeros() const;
  Val IntegerZeros() const;
  static void Store(const Lines& rows, Val sums);

  // From an array of single floats: one for each row, or one for each column.
  Val BroadcastRows(const Memory& floats, Val first) const;
  Val BroadcastColumns(const Memory& floats, Val first) const;

  // Element by element.
  static Val Add(Val a, Val b);
  static Val Multiply(Val a, Val b);
  Val ToFloats(Val integers) const;

 private:
  Workgroup& workgroup_;
};

// Deals a block of [m][n] matrices to the subgroups, as rectangles that need the fewest loads of factors.
struct SubgroupGrid {
  // A row or a column of the block may stand for several loads.
  SubgroupGrid(Workgroup& workgroup, int block_rows, int block_columns, int loads_per_row, int loads_per_column);

  // The corner of a subgroup's i-th row or j-th column of matrices.
  Val Row(Val i) const { return first_row + I32(i) * shape.m; }
  Val Column(Val j) const { return first_column + I32(j) * shape.n; }

  MatrixShape shape;
  int rows = 0, columns = 0;  // Of matrices, in one subgroup.
  Val first_row, first_column;
};

// Floats as the words of factors. As f16 they can be in two pieces, one after the other, whose sum has 21 bits.
Vals PackFactors(Workgroup& workgroup, MatrixShape::Factors factors, llvm::ArrayRef<Val> values, int pieces = 1);

// A line is divided by a power of two on its way into f16, so that its largest magnitude becomes 2^14 or more, and
// stays below 2^15. This gives that power, from the bits of the magnitude.
Val RangeScale(Val largest_bits);
Val InverseOfPowerOfTwo(Val x);

}  // namespace gemcut::gpu
