// The products in which each thread multiplies a few rows by four columns.
#include "backends/gpu/tile_products.h"

#include "backends/gpu/bytes.h"

namespace gemcut::gpu {
namespace {

// Columns are staged with the i-th of every quad together, so that threads read consecutive items.
Val PlaceOf(Val column) {
  const Val start = column % 4 * kTileQuads;
  return start + column / 4;
}

}  // namespace

void Tile::StageWeights(const Matrix& matrix, Val first_run, int runs,
                        llvm::function_ref<void(Val column, Val step, const Run& weights)> put) const {
  If(frame.thread() < kTileOutputs * runs, [&] {
    const Val panel = frame.thread() / (kPanelRows * runs) * kPanelRows;
    const Val column = panel + frame.thread() % kPanelRows;
    const Val step = frame.thread() / kPanelRows % runs;
    const Val run = Min(first_run + step, all_runs - 1);
    put(column, step, Run(matrix, first_weight_row + column, run));
  });
}

// From the last thread down, as the first have the weights.
void Tile::StageRows(Val first_run, int runs,
                     llvm::function_ref<void(Val row, Val step, Val line, Val run)> put) const {
  const Val index = frame.thread() - (frame.threads() - rows * runs);
  If(index >= 0, [&] {
    const Val row = index / runs;
    const Val step = index % runs;
    const Val run = Min(first_run + step, all_runs - 1);
    put(row, step, line(row), run);
  });
}

Vals FloatProduct(const Tile& tile, const Matrix& matrix) {
  Frame& frame = tile.frame;
  const Memory columns = frame.Shared("columns", kQuadsPerRun * kTileOutputs, kernel::F32(4));
  const Memory rows = frame.Shared("rows", kQuadsPerRun * tile.rows, kernel::F32(4));
  const auto put = [](const Memory& memory, Val place, int stride, llvm::ArrayRef<Val> run) {
    for (int quad = 0; quad < kQuadsPerRun; ++quad) memory.Store(place + quad * stride, run.slice(4 * quad, 4));
  };
  const auto multiply = [&](Val quad, Vals sums) {
    const Val start = quad * kTileOutputs;
    std::vector<Vals> weights(4);
    for (int i = 0; i < 4; ++i) weights[i] = columns.Floats(4, start + tile.Quad() + i * kTileQuads);
    for (int row = 0; row < tile.RowsPerThread(); ++row) {
      const Val first = quad * tile.rows;
      const Vals x = rows.Floats(4, first + tile.FirstRow() + row * tile.RowStep());
      for (int i = 0; i < 4; ++i) sums[4 * row + i] = AddProducts(sums[4 * row + i], weights[i], x);
    }
    return sums;
  };
  const Vals zeros(4 * tile.RowsPerThread(), Float(0));
  return Fold(0, tile.all_runs, 1, zeros, [&](Val run, Vals sums) {
    tile.StageWeights(matrix, run, 1, [&](Val column, Val, const Run& weights) {
      const Val place = PlaceOf(column);
      put(columns, place, kTileOutputs, weights.Weights());
    });
    tile.StageRows(run, 1,
                   [&](Val row, Val, Val line, Val) { put(rows, row, tile.rows, tile.input.Floats(line, run)); });
    frame.Barrier();
    // A run is summed by itself, or a long row would gather too much rounding.
    const Vals more = Fold(0, kQuadsPerRun, 1, zeros, multiply);
    frame.Barrier();
    for (const auto [sum, x] : llvm::zip(sums, more)) sum = sum + x;
    return sums;
  });
}

// A staged run is three items of four words: its two halves, and then its scales and its offsets or sums.
Vals IntegerProduct(const Tile& tile, const Matrix& matrix) {
  Frame& frame = tile.frame;
  const int runs = frame.threads() / kTileOutputs;
  const Memory columns = frame.Shared("columns", runs * 3 * kTileOutputs, kernel::Int(32, 4));
  const Memory rows = frame.Shared("rows", runs * 3 * tile.rows, kernel::Int(32, 4));
  const auto put = [](const Memory& memory, Val step, Val place, int stride, llvm::ArrayRef<Val> words) {
    for (int i = 0; i < 3; ++i) memory.Store((step * 3 + i) * stride + place, words.slice(4 * i, 4));
  };
  const auto get = [](const Memory& memory, Val step, Val place, int stride) {
    Vals words;
    for (int i = 0; i < 3; ++i) llvm::append_range(words, memory.Words(4, (step * 3 + i) * stride + place));
    return words;
  };

  const Vals zero = QuantizedSum::Zero(tile.input.is_whole());
  const auto multiply = [&](Val step, Vals sums) {
    std::vector<QuantizedSum::Weights> weights(4);
    for (int i = 0; i < 4; ++i) {
      weights[i] = {.bytes = get(columns, step, tile.Quad() + i * kTileQuads, kTileOutputs), .bias = 0};
      for (int group = 0; group < matrix.layout().groups; ++group) {
        weights[i].scales.push_back(AsFloat(weights[i].bytes[8 + group]));
        if (matrix.layout().encoding->has_offset) weights[i].offsets.push_back(AsFloat(weights[i].bytes[10 + group]));
      }
    }
    for (int row = 0; row < tile.RowsPerThread(); ++row) {
      const Vals x = get(rows, step, tile.FirstRow() + row * tile.RowStep(), tile.rows);
      for (int i = 0; i < 4; ++i) {
        const auto sum = llvm::MutableArrayRef(sums).slice((4 * row + i) * zero.size(), zero.size());
        QuantizedSum::Add(frame, sum, weights[i], x, {AsFloat(x[8]), {x[9], x[10]}});
      }
    }
    return sums;
  };

  Vals sums;
  for (int i = 0; i < 4 * tile.RowsPerThread(); ++i) llvm::append_range(sums, zero);
  sums = Fold(0, tile.all_runs, runs, sums, [&](Val first_run, Vals carried) {
    tile.StageWeights(matrix, first_run, runs, [&](Val column, Val step, const Run& weights) {
      Vals words = weights.UnbiasedBytes();
      const Vals offsets = weights.offsets().empty() ? weights.scales() : weights.offsets();
      llvm::append_values(words, weights.scales().front(), weights.scales().back(), offsets.front(), offsets.back());
      put(columns, step, PlaceOf(column), kTileOutputs, words);
    });
    tile.StageRows(first_run, runs, [&](Val row, Val step, Val line, Val run) {
      Vals words = tile.input.Codes(line, run);
      const Activations::Summary summary = tile.input.SummaryOf(line, run);
      llvm::append_values(words, summary.scale, summary.sums[0], summary.sums[1], I32(0));
      put(rows, step, row, tile.rows, words);
    });
    frame.Barrier();
    carried = Fold(0, Min(tile.all_runs - first_run, runs), 1, carried, multiply);
    frame.Barrier();
    return carried;
  });
  Vals values(4 * tile.RowsPerThread());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = QuantizedSum::Value(llvm::ArrayRef(sums).slice(i * zero.size(), zero.size()));
  return values;
}

}  // namespace gemcut::gpu
