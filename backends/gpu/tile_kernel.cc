// A linear for many rows. A workgroup takes 64 outputs of a tile of rows or, with experts, of the rows that chose one.
#include "backends/gpu/bytes.h"
#include "backends/gpu/kernels.h"
#include "backends/gpu/tile_products.h"

namespace gemcut::gpu {
namespace {

using SlotOfRow = std::function<Val(Val row)>;

int TileRows(const Frame& frame) { return frame.abilities().matrix_size != 0 ? kTileOutputs : frame.threads() / 4; }

std::vector<Vals> MultiplyParts(const Tile& tile, const std::vector<Matrix>& matrices) {
  const Abilities& abilities = tile.frame.abilities();
  std::vector<Vals> parts(matrices.size());
  if (abilities.matrix_size != 0) {
    llvm::transform(matrices, parts.begin(), MatrixProduct(tile));
    return parts;
  }
  const bool in_integers = tile.input.is_whole() || (tile.input.is_quantized() && abilities.integer_dot);
  const auto product = in_integers ? IntegerProduct : FloatProduct;
  llvm::transform(matrices, parts.begin(), [&](const Matrix& matrix) { return product(tile, matrix); });
  return parts;
}

// Of the tile's rows, the first `count` are real.
void EmitTile(Frame& frame, const Linear& linear, Val index, Val expert, Val count, const SlotOfRow& slot_of) {
  const Activations input = linear.StoredInput();
  const auto slot = [&](Val row) { return slot_of(Min(row, count - 1)); };
  linear.InTile(index, kTileOutputs, [&](const PartGroup& group, const std::vector<Matrix>& matrices, Val first) {
    const Tile tile = {.frame = frame,
                       .input = input,
                       .rows = TileRows(frame),
                       .all_runs = linear.runs(),
                       .first_weight_row = expert * RoundUp(group.width, kRowsPerUnit) + first,
                       .line = [&](Val row) { return linear.InputLine(slot(row)); }};
    const std::vector<Vals> parts = MultiplyParts(tile, matrices);
    const Val first_quad = first / 4;
    const Val quad = first_quad + tile.Quad();
    // A loop, so that the epilogue is emitted once.
    For(0, tile.RowsPerThread(), 1, [&](Val turn) {
      const auto sums = [&] {
        std::vector<Vals> picked(parts.size());
        for (const auto [all, own] : llvm::zip(parts, picked)) {
          own.assign(all.begin(), all.begin() + 4);
          for (int i = 4; i < std::ssize(all); ++i) own[i % 4] = Select(Equal(turn, i / 4), all[i], own[i % 4]);
        }
        return picked;
      };
      const Val ahead = turn * tile.RowStep();
      const Val row = tile.FirstRow() + ahead;
      const Val is_real = row < count;
      linear.Finish(group, slot(row), quad, is_real, sums);
    });
  });
}

// The workgroup lists the slots of a block of rows that chose its expert. Their order changes no result.
Launch EmitExpertTiles(Frame& frame, const Linear& linear) {
  Launch launch = linear.PlanLaunch(TileRows(frame), kTileOutputs);
  const int64_t rows = frame.abilities().shared_bytes / 64;
  const Val expert = frame.item() / launch.items;
  const Memory list = frame.Shared("", rows);  // A row chooses an expert only once.
  const Memory listed = frame.Shared("", 1);
  If(Equal(frame.thread(), 0), [&] { listed.Store(0, {I32(0)}); });
  frame.Barrier();
  const Val first_row = frame.block() * rows;
  const Val end = Min(first_row + rows, frame.rows()) * linear.chosen();
  For(first_row * linear.chosen() + frame.thread(), end, frame.threads(), [&](Val slot) {
    If(Equal(frame.Argument(linear.op().getChoices()).Word(slot), expert),
       [&] { list.Store(listed.AtomicAdd(0, 1), {slot}); });
  });
  frame.Barrier();
  const Val count = listed.Word(0);
  const Val index = frame.item() % launch.items;
  For(0, count, TileRows(frame), [&](Val first) {
    EmitTile(frame, linear, index, expert, count - first, [&](Val row) { return list.Word(first + row); });
  });

  launch.work *= CeilDiv(rows * linear.chosen(), linear.experts() * TileRows(frame));
  launch.rows_per_item = rows;
  launch.items_per_unit = launch.items;
  launch.items *= linear.experts();
  return launch;
}

}  // namespace

Launch EmitTileKernel(Frame& frame) {
  const Linear linear(frame);
  if (linear.experts() != 0) return EmitExpertTiles(frame, linear);
  const Val first = frame.block() * TileRows(frame);
  EmitTile(frame, linear, frame.item(), 0, frame.rows() - first, [&](Val row) { return first + row; });
  return linear.PlanLaunch(TileRows(frame), kTileOutputs);
}

}  // namespace gemcut::gpu
