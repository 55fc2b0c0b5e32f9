#include "backends/gpu/matmul/tile.h"

namespace gemcut::gpu {

// Neighbouring threads load neighbouring items of a panel.
void Tile::StageWeights(Staging& staging, const Matrix& matrix, llvm::function_ref<PutWeights(Val column)> plan) const {
  staging.Add(schedule.outputs * schedule.runs, matrix.FetchedWords(), [&](Val index) {
    const Val panel = index / (kPanelRows * schedule.runs) * kPanelRows;
    const Val column = panel + index % kPanelRows;
    const Val row = first_weight_row + column;
    const Val own = index / kPanelRows % schedule.runs;
    const auto run = [=, this](Val step) { return Min(step + own, linear.runs() - 1); };
    return Staging::Copy{[=, &matrix](Val step) { return matrix.Fetch(row, run(step)); },
                         [=, &matrix, put = plan(column)](Val step, llvm::ArrayRef<Val> words) {
                           put(column, own, Run(matrix, row, run(step), words));
                         }};
  });
}

void Tile::StageRows(Staging& staging, const PutRow& put) const {
  staging.Add(schedule.rows * schedule.runs, input.FetchedWords(), [&](Val index) {
    const Val row = index / schedule.runs;
    const Val own = index % schedule.runs;
    return Staging::Copy{
        [this, own, from = line(row)](Val step) { return input.Fetch(from, Min(step + own, linear.runs() - 1)); },
        [=](Val, llvm::ArrayRef<Val> words) { put(row, own, words); }};
  });
}

Vals Tile::Accumulate(const Staging& staging, const Vals& zeros, llvm::function_ref<Vals(Val, Vals)> multiply) const {
  return staging.Run(first_run, end_run, schedule.runs, zeros, [&](Val step, const Vals& sums) {
    return schedule.runs == 1 ? multiply(I32(0), sums) : Fold(0, Min(end_run - step, schedule.runs), 1, sums, multiply);
  });
}

}  // namespace gemcut::gpu
