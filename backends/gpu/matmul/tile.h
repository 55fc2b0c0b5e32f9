// One workgroup's tile of a matmul, and the two ways to compute it.
#pragma once

#include "backends/gpu/matmul/schedule.h"
#include "backends/gpu/simt/staging.h"

namespace gemcut::gpu {

// The most projections that share one staging of the rows.
inline constexpr int kProjectionsAtOnce = 2;

struct Tile {
  // A thread finishes one quad of outputs, of every few rows.
  int quads() const { return schedule.outputs / 4; }
  int RowStep() const { return frame.threads() / quads(); }
  Val FirstRow() const { return frame.thread() / quads(); }
  Val Quad() const { return frame.thread() % quads(); }

  int max_columns() const { return std::min(linear.max_projections(), kProjectionsAtOnce) * schedule.outputs; }

  // These assign each subblock of a step to a thread, which puts it in shared memory. Any past the end repeat the last.
  using PutWeights = std::function<void(Val column, Val subblock_of_step, const Subblock& weights)>;
  using PutRow = std::function<void(Val row, Val subblock_of_step, llvm::ArrayRef<Val> fetched)>;
  void StageWeights(Staging& staging, const Matrix& matrix, llvm::function_ref<PutWeights(Val column)> plan) const;
  void StageRows(Staging& staging, const PutRow& put) const;

  // Runs the main loop, and calls `multiply` for each staged subblock.
  Vals Accumulate(const Staging& staging, const Vals& zeros,
                  llvm::function_ref<Vals(Val subblock_of_step, Vals sums)> multiply) const;

  Frame& frame;
  const Linear& linear;
  const MatmulSchedule& schedule;
  const Activations& input;
  const std::vector<Matrix>& matrices;
  Val first_weight_row;
  Val first_subblock, end_subblock;  // The inputs of this split.
  Val remaining_rows;                // The rows from the tile's first to the batch's end, which may exceed the tile.
  std::function<Val(Val row)> head_row;  // Each row's head row in the input. Rows past the last repeat it.
};

// Receives each projection's four sums at Tile::Quad() of a row. All threads call it together.
using TakeSums = llvm::function_ref<void(Val row, const std::vector<Vals>& projections)>;

// Each thread multiplies a few rows by four columns of each projection, in integers or in f32 as MultipliesIntegers
// says.
bool MultipliesIntegers(const LinearShape& linear, const Capabilities& capabilities);
void MultiplyOnThreads(const Tile& tile, TakeSums take);

void MultiplyOnMatrices(const Tile& tile, TakeSums take);

}  // namespace gemcut::gpu
