// The products without cooperative matrices. A thread's sums are [part][row][4], each of one or two values.
#include "backends/gpu/matmul/tile.h"
#include "backends/gpu/simt/bytes.h"

namespace gemcut::gpu {
namespace {

class ThreadProduct {
 public:
  ThreadProduct(const Tile& tile, llvm::ArrayRef<Matrix> matrices)
      : tile_(tile),
        frame_(tile.frame),
        matrices_(matrices),
        rows_(tile.schedule.rows / tile.RowStep()),
        staging_(tile.frame, tile.schedule.stages) {}

  // A staged run is eight items of four floats.
  Vals InFloats() {
    Allocate(kQuadsPerRun);
    StageWeights([](const Run& weights) { return weights.Weights(); });
    StageRows([&](llvm::ArrayRef<Val> fetched) { return tile_.input.Floats(fetched); });
    const auto multiply = [&](Val quad, Vals sums) {
      ForEachPair(
          [&](int row) { return staged_rows_.Floats(4, RowAt(quad, row)); },
          [&](int column) { return staged_columns_.Floats(4, ColumnAt(quad, column)); },
          [&](int sum, int, const Vals& x, const Vals& weights) { sums[sum] = AddProducts(sums[sum], weights, x); });
      return sums;
    };
    const Vals zeros(4 * rows_ * matrices_.size(), Float(0));
    return tile_.Accumulate(staging_, zeros, [&](Val, Vals sums) {
      // A run is summed by itself, or a long row would gather too much rounding.
      const Vals more = Fold(0, kQuadsPerRun, 1, zeros, multiply);
      for (const auto [sum, x] : llvm::zip(sums, more)) sum = sum + x;
      return sums;
    });
  }

  // A staged run is three items of four words: its two halves, and then its scales and its offsets or sums.
  Vals InIntegers() {
    Allocate(3);
    StageWeights([](const Run& weights) {
      Vals words = weights.UnbiasedBytes();
      const Vals offsets = weights.offsets().empty() ? weights.scales() : weights.offsets();
      llvm::append_values(words, weights.scales().front(), weights.scales().back(), offsets.front(), offsets.back());
      return words;
    });
    StageRows([](llvm::ArrayRef<Val> fetched) {
      Vals words = fetched.take_front(kQuadsPerRun);
      const Activations::Summary summary = Activations::SummaryOf(fetched);
      llvm::append_values(words, summary.scale, summary.sums[0], summary.sums[1], I32(0));
      return words;
    });
    const Vals zero = QuantizedSum::Zero(tile_.input.is_whole());
    Vals zeros;
    for (size_t i = 0; i < 4 * rows_ * matrices_.size(); ++i) llvm::append_range(zeros, zero);
    const Vals sums =
        tile_.Accumulate(staging_, zeros, [&](Val run, Vals carried) { return AddRun(run, std::move(carried)); });
    Vals values;
    for (llvm::ArrayRef rest(sums); !rest.empty(); rest = rest.drop_front(zero.size()))
      values.push_back(QuantizedSum::Value(rest.take_front(zero.size())));
    return values;
  }

 private:
  // Shared memory is [item of the step][row or column], so that threads read consecutive items.
  void Allocate(int items_per_run) {
    items_ = items_per_run;
    staged_rows_ = frame_.Shared("rows", tile_.schedule.runs * items_ * tile_.schedule.rows, 4);
    staged_columns_ = frame_.Shared("columns", tile_.schedule.runs * items_ * tile_.most_columns(), 4);
  }

  void Put(const Memory& memory, Val run, Val place, int stride, llvm::ArrayRef<Val> words) const {
    const Val first = run * (items_ * stride) + place;
    for (int i = 0; i < items_; ++i) memory.Store(first + i * stride, words.slice(4 * i, 4));
  }

  // The i-th columns of all the quads lie together.
  void StageWeights(const std::function<Vals(const Run&)>& unpack) {
    for (const auto [part, matrix] : llvm::enumerate(matrices_)) {
      const auto first = static_cast<int>(part) * tile_.schedule.outputs;
      tile_.StageWeights(staging_, matrix, [&](Val) {
        return [=, this](Val column, Val run, const Run& weights) {
          const Val start = column % 4 * tile_.quads() + first;
          Put(staged_columns_, run, start + column / 4, tile_.most_columns(), unpack(weights));
        };
      });
    }
  }

  void StageRows(const std::function<Vals(llvm::ArrayRef<Val>)>& unpack) {
    tile_.StageRows(staging_, [=, this](Val row, Val run, llvm::ArrayRef<Val> fetched) {
      Put(staged_rows_, run, row, tile_.schedule.rows, unpack(fetched));
    });
  }

  // Of this thread's rows and columns.
  Val RowAt(Val item, int row) const { return item * tile_.schedule.rows + tile_.FirstRow() + row * tile_.RowStep(); }
  Val ColumnAt(Val item, int column) const {
    return item * tile_.most_columns() + tile_.Quad() + column * tile_.quads();
  }

  // Loads each row and column once. Those of which there are fewer stay in registers while the others stream past.
  void ForEachPair(llvm::function_ref<Vals(int row)> load_row, llvm::function_ref<Vals(int column)> load_column,
                   llvm::function_ref<void(int sum, int part, const Vals& row, const Vals& column)> multiply) const {
    const int columns = 4 * static_cast<int>(matrices_.size());
    const bool holds_rows = rows_ <= columns;
    std::vector<Vals> held(holds_rows ? rows_ : columns);
    for (int i = 0; i < std::ssize(held); ++i) held[i] = holds_rows ? load_row(i) : load_column(i);
    for (int outer = 0; outer < (holds_rows ? columns : rows_); ++outer) {
      const Vals streamed = holds_rows ? load_column(outer) : load_row(outer);
      for (int inner = 0; inner < std::ssize(held); ++inner) {
        const int row = holds_rows ? inner : outer, column = holds_rows ? outer : inner;
        multiply((column / 4 * rows_ + row) * 4 + column % 4, column / 4, holds_rows ? held[inner] : streamed,
                 holds_rows ? streamed : held[inner]);
      }
    }
  }

  Vals AddRun(Val run, Vals sums) const {
    const auto load = [&](const Memory& memory, Val first, int stride) {
      Vals words;
      for (int i = 0; i < items_; ++i) llvm::append_range(words, memory.Words(4, first + i * stride));
      return words;
    };
    const size_t size = sums.size() / (4 * rows_ * matrices_.size());
    const auto multiply = [&](int sum, int part, const Vals& x, const Vals& words) {
      const PlaneLayout& layout = matrices_[part].layout();
      QuantizedSum::Weights weights = {.bytes = words, .bias = 0};
      for (int group = 0; group < layout.groups; ++group) {
        weights.scales.push_back(AsFloat(words[8 + group]));
        if (layout.encoding->has_offset) weights.offsets.push_back(AsFloat(words[10 + group]));
      }
      QuantizedSum::Add(frame_, llvm::MutableArrayRef(sums).slice(sum * size, size), weights, x,
                        {AsFloat(x[8]), {x[9], x[10]}});
    };
    ForEachPair([&](int row) { return load(staged_rows_, RowAt(run * items_, row), tile_.schedule.rows); },
                [&](int column) { return load(staged_columns_, ColumnAt(run * items_, column), tile_.most_columns()); },
                multiply);
    return sums;
  }

  const Tile& tile_;
  Frame& frame_;
  llvm::ArrayRef<Matrix> matrices_;
  int rows_;       // Of a thread.
  int items_ = 0;  // Of four words, in a staged run.
  Memory staged_rows_, staged_columns_;
  Staging staging_;
};

}  // namespace

bool MultipliesIntegers(const LinearShape& linear, const Abilities& abilities) {
  const mlir::Type input = linear.input().getType();
  return ir::IsI8(input) || (ir::IsQuantized(input) && abilities.integer_dot);
}

void MultiplyOnThreads(const Tile& tile, TakeSums take) {
  Vals sums;
  for (llvm::ArrayRef rest(tile.matrices); !rest.empty();
       rest = rest.drop_front(rest.take_front(kPartsAtOnce).size())) {
    ThreadProduct product(tile, rest.take_front(kPartsAtOnce));
    llvm::append_range(
        sums, MultipliesIntegers(tile.linear, tile.frame.abilities()) ? product.InIntegers() : product.InFloats());
  }
  // A loop, so that the epilogue is emitted once.
  const int rows = tile.schedule.rows / tile.RowStep();
  For(0, rows, 1, [&](Val turn) {
    std::vector<Vals> parts(tile.matrices.size());
    for (size_t i = 0; i < 4 * parts.size(); ++i) {
      Vals by_row(rows);
      for (int row = 0; row < rows; ++row) by_row[row] = sums[(i / 4 * rows + row) * 4 + i % 4];
      parts[i / 4].push_back(Pick(by_row, turn));
    }
    const Val ahead = turn * tile.RowStep();
    take(tile.FirstRow() + ahead, parts);
  });
}

}  // namespace gemcut::gpu
