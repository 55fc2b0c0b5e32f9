// The tiled matmul without cooperative matrices. A thread's sums are [projection][row][4], each of one or two values.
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

  // A staged subblock is eight items of four floats.
  Vals InFloats() {
    Allocate(kQuadsPerSubblock);
    StageWeights([](const Subblock& weights) { return weights.Weights(); });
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
      // Each subblock is summed separately, or a long row would gather too much rounding error.
      const Vals more = Fold("quad", 0, kQuadsPerSubblock, 1, zeros, multiply);
      for (const auto [sum, x] : llvm::zip(sums, more)) sum = sum + x;
      return sums;
    });
  }

  // A staged subblock is three items of four words: two of codes, and one with its scales and its offsets or sums.
  Vals InIntegers() {
    Allocate(3);
    StageWeights([](const Subblock& weights) {
      Vals words = weights.UnbiasedBytes();
      const Vals offsets = weights.offsets().empty() ? weights.scales() : weights.offsets();
      llvm::append_values(words, weights.scales().front(), weights.scales().back(), offsets.front(), offsets.back());
      return words;
    });
    StageRows([](llvm::ArrayRef<Val> fetched) {
      Vals words = fetched.take_front(kQuadsPerSubblock);
      const Activations::Summary summary = Activations::SummaryOf(fetched);
      llvm::append_values(words, summary.scale, summary.sums[0], summary.sums[1], I32(0));
      return words;
    });
    const Vals zero = QuantizedSum::Zero(tile_.input.is_i8());
    Vals zeros;
    for (size_t i = 0; i < 4 * rows_ * matrices_.size(); ++i) llvm::append_range(zeros, zero);
    const Vals sums = tile_.Accumulate(
        staging_, zeros, [&](Val subblock, Vals carried) { return AddSubblock(subblock, std::move(carried)); });
    Vals values;
    for (llvm::ArrayRef rest(sums); !rest.empty(); rest = rest.drop_front(zero.size()))
      values.push_back(QuantizedSum::Value(rest.take_front(zero.size())));
    return values;
  }

 private:
  // Shared memory is [item of the step][row or column], so that threads read consecutive items.
  void Allocate(int items_per_subblock) {
    items_ = items_per_subblock;
    staged_rows_ = frame_.Shared("rows", tile_.schedule.subblocks * items_ * tile_.schedule.rows, 4);
    staged_columns_ = frame_.Shared("columns", tile_.schedule.subblocks * items_ * tile_.max_columns(), 4);
  }

  void Put(const Memory& memory, Val subblock, Val place, int stride, llvm::ArrayRef<Val> words) const {
    const Val first = subblock * (items_ * stride) + place;
    for (int i = 0; i < items_; ++i) memory.Store(first + i * stride, words.slice(4 * i, 4));
  }

  // The i-th columns of all the quads lie together.
  void StageWeights(const std::function<Vals(const Subblock&)>& unpack) {
    for (const auto [projection, matrix] : llvm::enumerate(matrices_)) {
      const auto first = static_cast<int>(projection) * tile_.schedule.outputs;
      tile_.StageWeights(staging_, matrix, [&](Val) {
        return [=, this](Val column, Val subblock, const Subblock& weights) {
          const Val start = column % 4 * tile_.quads() + first;
          Put(staged_columns_, subblock, start + column / 4, tile_.max_columns(), unpack(weights));
        };
      });
    }
  }

  void StageRows(const std::function<Vals(llvm::ArrayRef<Val>)>& unpack) {
    tile_.StageRows(staging_, [=, this](Val row, Val subblock, llvm::ArrayRef<Val> fetched) {
      Put(staged_rows_, subblock, row, tile_.schedule.rows, unpack(fetched));
    });
  }

  // The index in shared memory of one of this thread's rows or columns.
  Val RowAt(Val item, int row) const { return item * tile_.schedule.rows + tile_.FirstRow() + row * tile_.RowStep(); }
  Val ColumnAt(Val item, int column) const {
    return item * tile_.max_columns() + tile_.Quad() + column * tile_.quads();
  }

  // Loads each row and column once. Those of which there are fewer stay in registers while the others stream past.
  void ForEachPair(
      llvm::function_ref<Vals(int row)> load_row, llvm::function_ref<Vals(int column)> load_column,
      llvm::function_ref<void(int sum, int projection, const Vals& row, const Vals& column)> multiply) const {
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

  Vals AddSubblock(Val subblock, Vals sums) const {
    const auto load = [&](const Memory& memory, Val first, int stride) {
      Vals words;
      for (int i = 0; i < items_; ++i) llvm::append_range(words, memory.Words(4, first + i * stride));
      return words;
    };
    const size_t size = sums.size() / (4 * rows_ * matrices_.size());
    const auto multiply = [&](int sum, int projection, const Vals& x, const Vals& words) {
      constexpr int kScalesAt = kQuadsPerSubblock, kOffsetsAt = kScalesAt + 2;
      const PlaneLayout& layout = matrices_[projection].layout();
      QuantizedSum::Weights weights = {.bytes = words, .bias = 0};
      for (int group = 0; group < layout.groups; ++group) {
        weights.scales.push_back(AsFloat(words[kScalesAt + group]));
        if (layout.encoding->has_offset) weights.offsets.push_back(AsFloat(words[kOffsetsAt + group]));
      }
      QuantizedSum::Add(frame_, llvm::MutableArrayRef(sums).slice(sum * size, size), weights, x,
                        {.scale = AsFloat(x[kScalesAt]), .sums = {x[kScalesAt + 1], x[kScalesAt + 2]}});
    };
    ForEachPair(
        [&](int row) { return load(staged_rows_, RowAt(subblock * items_, row), tile_.schedule.rows); },
        [&](int column) { return load(staged_columns_, ColumnAt(subblock * items_, column), tile_.max_columns()); },
        multiply);
    return sums;
  }

  const Tile& tile_;
  Frame& frame_;
  llvm::ArrayRef<Matrix> matrices_;
  int rows_;       // The rows of one thread.
  int items_ = 0;  // The items of four words in a staged subblock.
  Memory staged_rows_, staged_columns_;
  Staging staging_;
};

}  // namespace

bool MultipliesIntegers(const LinearShape& linear, const Capabilities& capabilities) {
  const mlir::Type input = linear.input().getType();
  return ir::IsI8(input) || (ir::IsQuantized(input) && capabilities.integer_dot);
}

void MultiplyOnThreads(const Tile& tile, TakeSums take) {
  Vals sums;
  for (llvm::ArrayRef rest(tile.matrices); !rest.empty();
       rest = rest.drop_front(rest.take_front(kProjectionsAtOnce).size())) {
    ThreadProduct product(tile, rest.take_front(kProjectionsAtOnce));
    llvm::append_range(
        sums, MultipliesIntegers(tile.linear, tile.frame.capabilities()) ? product.InIntegers() : product.InFloats());
  }
  // This is a loop in the shader, so that the epilogue is emitted once.
  const int rows = tile.schedule.rows / tile.RowStep();
  For("own_row", 0, rows, 1, [&](Val own_row) {
    std::vector<Vals> projections(tile.matrices.size());
    for (size_t i = 0; i < 4 * projections.size(); ++i) {
      Vals by_row(rows);
      for (int row = 0; row < rows; ++row) by_row[row] = sums[(i / 4 * rows + row) * 4 + i % 4];
      projections[i / 4].push_back(Pick(by_row, own_row));
    }
    const Val ahead = own_row * tile.RowStep();
    take(tile.FirstRow() + ahead, projections);
  });
}

}  // namespace gemcut::gpu
