// The three ways to multiply a tile of rows by a tile of one matrix, over all the inputs.
#pragma once

#include "backends/gpu/linear.h"

namespace gemcut::gpu {

inline constexpr int kTileOutputs = 64;
inline constexpr int kTileQuads = kTileOutputs / 4;

// A thread ends with one quad of outputs, for every few rows.
struct Tile {
  int RowsPerThread() const { return rows * kTileQuads / frame.threads(); }
  int RowStep() const { return frame.threads() / kTileQuads; }
  Val FirstRow() const { return frame.thread() / kTileQuads; }
  Val Quad() const { return frame.thread() % kTileQuads; }

  // Gives each thread that is needed a run of a column, or of a row, among `runs` from `first_run`, to put in shared
  // memory. Neighbouring threads load neighbouring items. A run past the last repeats it.
  void StageWeights(const Matrix& matrix, Val first_run, int runs,
                    llvm::function_ref<void(Val column, Val step, const Run& weights)> put) const;
  void StageRows(Val first_run, int runs, llvm::function_ref<void(Val row, Val step, Val line, Val run)> put) const;

  Frame& frame;
  const Activations& input;
  int rows;
  int64_t all_runs;
  Val first_weight_row;
  std::function<Val(Val row)> line;  // Of the input. A row past the last repeats it.
};

// Each gives the thread's sums, as [row][4].
Vals FloatProduct(const Tile& tile, const Matrix& matrix);
Vals IntegerProduct(const Tile& tile, const Matrix& matrix);  // Of quantized rows.

// With cooperative matrices. Inputs of f16 cannot hold every row as it is, so for those the constructor finds the power
// of two that brings each row into their range, as packing has for the weights.
class MatrixProduct {
 public:
  static bool Suits(ir::LinearOp linear, const Abilities& abilities);

  explicit MatrixProduct(const Tile& tile);
  Vals operator()(const Matrix& matrix) const;

 private:
  void Stage(const Matrix& matrix, Val first_run) const;
  Vals Multiply(const Matrix& matrix, Val first_run, Val end_run) const;
  Vals MultiplyStaged(Val runs, const Vals& sums) const;
  Vals Collect(const Matrix& matrix, const Vals& sums) const;

  const Tile& tile_;
  int size_;  // Of a matrix.
  bool in_halves_;
  int pieces_;  // That a value is the sum of.
  int runs_;    // Staged at once.
  int stride_;  // Of a staged row, in quads.
  int side_;    // The subgroups make a square.
  Memory exponents_, rows_, columns_;
  Val first_row_, first_column_;  // Of this subgroup.
};

}  // namespace gemcut::gpu
