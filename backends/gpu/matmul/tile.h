// The ways to multiply a tile of rows by a tile of a group's matrices.
#pragma once

#include "backends/gpu/schedules.h"
#include "backends/gpu/simt/staging.h"

namespace gemcut::gpu {

// The matrices that are multiplied by one staging of the rows.
inline constexpr int kPartsAtOnce = 2;

struct Tile {
  // A thread finishes one quad of outputs, of every few rows.
  int quads() const { return schedule.outputs / 4; }
  int RowStep() const { return frame.threads() / quads(); }
  Val FirstRow() const { return frame.thread() / quads(); }
  Val Quad() const { return frame.thread() % quads(); }

  int most_columns() const { return std::min(linear.most_parts(), kPartsAtOnce) * schedule.outputs; }

  // These give each of a step's runs to a thread, to put in shared memory. A run past the last repeats it.
  using PutWeights = std::function<void(Val column, Val run_of_step, const Run& weights)>;
  using PutRow = std::function<void(Val row, Val run_of_step, llvm::ArrayRef<Val> fetched)>;
  void StageWeights(Staging& staging, const Matrix& matrix, llvm::function_ref<PutWeights(Val column)> plan) const;
  void StageRows(Staging& staging, const PutRow& put) const;

  // Runs the steps, and calls `multiply` for each staged run.
  Vals Accumulate(const Staging& staging, const Vals& zeros,
                  llvm::function_ref<Vals(Val run_of_step, Vals sums)> multiply) const;

  Frame& frame;
  const Linear& linear;
  const MatmulSchedule& schedule;
  const Activations& input;
  const std::vector<Matrix>& matrices;
  Val first_weight_row;
  Val first_run, end_run;            // Of this split.
  Val real_rows;                     // There may be more than the tile has.
  std::function<Val(Val row)> line;  // Of the input. A row past the last repeats it.
};

// Takes the four sums of each part at Tile::Quad() of a row. Every thread calls it together.
using TakeSums = llvm::function_ref<void(Val row, const std::vector<Vals>& parts)>;

// Each thread multiplies a few rows by four columns of each part: in integers if this says so, and otherwise in f32.
bool MultipliesIntegers(const LinearShape& linear, const Abilities& abilities);
void MultiplyOnThreads(const Tile& tile, TakeSums take);

void MultiplyOnMatrices(const Tile& tile, TakeSums take);

}  // namespace gemcut::gpu
