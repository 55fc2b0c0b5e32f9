#include "backends/gpu/matmul/tile.h"

namespace gemcut::gpu {

// Neighbouring threads load neighbouring items of a panel.
void Tile::StageWeights(Staging& staging, const Matrix& matrix, llvm::function_ref<PutWeights(Val column)> plan) const {
  staging.Add(schedule.outputs * schedule.subblocks, matrix.FetchedWords(), [&](Val index) {
    const Val panel = index / (kPanelRows * schedule.subblocks) * kPanelRows;
    const Val column = panel + index % kPanelRows;
    const Val row = first_weight_row + column;
    const Val own = index / kPanelRows % schedule.subblocks;
    const auto subblock = [=, this](Val step) { return Min(step + own, linear.subblocks() - 1); };
    return Staging::Copy{[=, &matrix](Val step) { return matrix.Fetch(row, subblock(step)); },
                         [=, &matrix, put = plan(column)](Val step, llvm::ArrayRef<Val> words) {
                           put(column, own, Subblock(matrix, row, subblock(step), words));
                         }};
  });
}

void Tile::StageRows(Staging& staging, const PutRow& put) const {
  staging.Add(schedule.rows * schedule.subblocks, input.FetchedWords(), [&](Val index) {
    const Val row = index / schedule.subblocks;
    const Val own = index % schedule.subblocks;
    return Staging::Copy{[this, own, from = head_row(row)](Val step) {
                           return input.Fetch(from, Min(step + own, linear.subblocks() - 1));
                         },
                         [=](Val, llvm::ArrayRef<Val> words) { put(row, own, words); }};
  });
}

Vals Tile::Accumulate(const Staging& staging, const Vals& zeros, llvm::function_ref<Vals(Val, Vals)> multiply) const {
  return staging.Loop(first_subblock, end_subblock, schedule.subblocks, zeros, [&](Val step, const Vals& sums) {
    return schedule.subblocks == 1
               ? multiply(I32(0), sums)
               : Fold("subblock", 0, Min(end_subblock - step, schedule.subblocks), 1, sums, multiply);
  });
}

}  // namespace gemcut::gpu
