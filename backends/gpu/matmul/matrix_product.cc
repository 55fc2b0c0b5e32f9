// The product on cooperative matrices. Sums are f32.
//
// As f16, quantized rows and weights are each rounded, which is far finer than their own steps. Weights that are floats
// fit an f16 once their row is scaled, and their rows go in as two f16s each, so they keep the accuracy that the
// profile promises. As int8 nothing is rounded, but each run's sums must be scaled by themselves.
#include "backends/gpu/kernels.h"
#include "backends/gpu/matmul/tile.h"
#include "backends/gpu/simt/matrices.h"
#include "backends/gpu/simt/teams.h"

namespace gemcut::gpu {
namespace {

using Factors = MatrixShape::Factors;

constexpr int kPadding = 4;  // Words after a line in shared memory, which spread the lines over its banks.

// The input of a product of floats, converted once for all its workgroups. A line has the pieces of each run, and then
// the power of two that it was divided by. Indices count items of four words.
struct RowFactors {
  RowFactors(Frame& frame, const Linear& linear, Factors factors)
      : pieces(factors == Factors::kF16 && !ir::IsQuantized(linear.input().getType()) ? 2 : 1),
        run_items(pieces * (factors == Factors::kF16 ? 4 : 8)),
        scale_at(linear.runs() * run_items),
        line_items(scale_at + 2),
        memory(frame.ScratchBuffer(Scratch::kFactors,
                                   {.words_per_block = 4 * line_items * ir::HeadCount(linear.input().getType())})) {}

  int pieces, run_items;
  int64_t scale_at, line_items;
  Memory memory;
};

class MatrixProduct {
 public:
  explicit MatrixProduct(const Tile& tile)
      : tile_(tile),
        frame_(tile.frame),
        schedule_(tile.schedule),
        matrices_(tile.frame),
        parts_(static_cast<int>(tile.matrices.size())),
        factors_(is_int8() ? std::nullopt : std::optional(RowFactors(frame_, tile.linear, matrices_.factors))),
        pieces_(factors_ ? factors_->pieces : 1),
        run_words_(matrices_.WordsOf(kRunInputs)),
        lanes_(std::min(4, matrices_.WordsOf(matrices_.k))),
        row_stride_(schedule_.runs * pieces_ * run_words_ + kPadding),
        column_stride_(schedule_.runs * run_words_ + kPadding),
        columns_at_(schedule_.rows * row_stride_),
        band_rows_(std::max(32, tile.RowStep())),
        band_stride_(tile.most_columns() + kPadding),
        shared_(frame_.Shared(
            "tile", std::max(columns_at_ + tile.most_columns() * column_stride_, band_rows_ * band_stride_) / lanes_,
            lanes_)),
        grid_(frame_, schedule_.rows, schedule_.outputs, pieces_, parts_),
        staging_(frame_, schedule_.stages) {}

  void Emit(TakeSums take) {
    is_int8() ? StageIntegers() : StageFloats();
    Vals zeros(grid_.rows * columns(), matrices_.Zeros());
    // The exact sums of i8 rows follow the floats, which then only carry a NaN.
    if (tile_.input.is_whole()) zeros.resize(2 * zeros.size(), matrices_.IntegerZeros());
    Vals sums =
        tile_.Accumulate(staging_, zeros, [&](Val run, Vals carried) { return AddRun(run, std::move(carried)); });
    for (int i = 0, count = grid_.rows * columns(); i < count && tile_.input.is_whole(); ++i)
      sums[i] = Matrices::Add(sums[i], matrices_.ToFloats(sums[count + i]));
    Deliver(sums, take);
  }

 private:
  bool is_int8() const { return matrices_.factors == Factors::kInt8; }
  bool is_scaled() const { return matrices_.factors == Factors::kF16; }

  // A subgroup has the same columns of each part.
  int columns() const { return parts_ * grid_.columns; }
  Val Column(int j) const { return grid_.Column(j % grid_.columns) + j / grid_.columns * schedule_.outputs; }

  // These take words, and divide before they multiply, so that the alignment of the result can be proved.
  Lines RowsAt(Val row, Val run, int word) const {
    const Val start = row * (row_stride_ / lanes_);
    return {shared_, start + run * (pieces_ * run_words_ / lanes_) + word / lanes_, row_stride_ / lanes_};
  }
  Lines ColumnsAt(Val column, Val run, int word) const {
    const Val start = column * (column_stride_ / lanes_);
    return {shared_, start + run * (run_words_ / lanes_) + (columns_at_ + word) / lanes_, column_stride_ / lanes_};
  }
  void Put(const Lines& place, llvm::ArrayRef<Val> words) const {
    for (int i = 0; i < std::ssize(words) / lanes_; ++i)
      shared_.Store(place.first + i, words.slice(i * lanes_, lanes_));
  }

  void StageFloats() {
    for (const auto [part, matrix] : llvm::enumerate(tile_.matrices)) {
      tile_.StageWeights(staging_, matrix, [&, first = static_cast<int>(part) * schedule_.outputs](Val own) {
        const Val factor = is_scaled() ? InverseOfPowerOfTwo(matrix.RangeScale(tile_.first_weight_row + own)) : Val();
        return [=, this](Val column, Val run, const Run& weights) {
          const Vals values = is_scaled() ? weights.WeightsTimes(factor) : weights.Weights();
          Put(ColumnsAt(column + first, run, 0), PackFactors(frame_, matrices_.factors, values));
        };
      });
    }
    // Neighbouring threads copy neighbouring items.
    const int row_items = schedule_.runs * factors_->run_items;
    staging_.Add(schedule_.rows * row_items, 4, [&](Val index) {
      const Val row = index / row_items;
      const Val item = index % row_items;
      const Val start = tile_.line(row) * factors_->line_items;
      const Val place = RowsAt(row, I32(0), 0).first + item;
      const auto fetch = [=, this](Val step) {
        const Val wanted = step * factors_->run_items + item;
        return factors_->memory.Words(4, start + (schedule_.runs == 1 ? wanted : Min(wanted, factors_->scale_at)));
      };
      return Staging::Copy{fetch, [=, this](Val, llvm::ArrayRef<Val> words) { shared_.Store(place, words); }};
    });
  }

  // Beside the codes go each row's scale and its scaled sum, and each column's scale and offset, as [run][2][line].
  void StageIntegers() {
    row_scales_ = frame_.Shared("row scales", schedule_.runs * 2 * schedule_.rows);
    column_scales_ = frame_.Shared("column scales", schedule_.runs * 2 * tile_.most_columns());
    for (const auto [part, matrix] : llvm::enumerate(tile_.matrices)) {
      tile_.StageWeights(staging_, matrix, [&, first = static_cast<int>(part) * schedule_.outputs](Val) {
        return [=, this](Val column, Val run, const Run& weights) {
          Put(ColumnsAt(column + first, run, 0), weights.UnbiasedBytes());
          const Val at = run * (2 * tile_.most_columns()) + column + first;
          column_scales_.Store(at, weights.scales());
          if (!weights.offsets().empty()) column_scales_.Store(at + tile_.most_columns(), weights.offsets());
        };
      });
    }
    tile_.StageRows(staging_, [this](Val row, Val run, llvm::ArrayRef<Val> fetched) {
      Put(RowsAt(row, run, 0), fetched.take_front(kQuadsPerRun));
      const Activations::Summary summary = Activations::SummaryOf(fetched);
      const Val at = run * (2 * schedule_.rows) + row;
      row_scales_.Store(at, {summary.scale});
      row_scales_.Store(at + schedule_.rows, {ToFloat(summary.SumOf(0, 1)) * summary.scale});
    });
  }

  // `sums` is this subgroup's matrices, by rows.
  Vals AddRun(Val run, Vals sums) const {
    const int step = matrices_.WordsOf(matrices_.k);
    Vals right;
    for (int word = 0; word < run_words_; word += step) {
      for (int j = 0; j < columns(); ++j) right.push_back(matrices_.LoadRight(ColumnsAt(Column(j), run, word)));
    }
    const auto add_products = [&](int i, llvm::MutableArrayRef<Val> row) {
      for (int word = 0; word < pieces_ * run_words_; word += step) {
        const Val left = matrices_.LoadLeft(RowsAt(grid_.Row(i), run, word));
        for (int j = 0; j < columns(); ++j)
          row[j] = Matrices::MultiplyAdd(left, right[word % run_words_ / step * columns() + j], row[j]);
      }
    };
    for (int i = 0; i < grid_.rows; ++i) {
      const auto row = llvm::MutableArrayRef(sums).slice(i * columns(), columns());
      if (is_scaled()) {
        add_products(i, row);
      } else if (tile_.input.is_whole()) {
        add_products(i, llvm::MutableArrayRef(sums).slice((grid_.rows + i) * columns(), columns()));
        for (Val& sum : row) sum = Matrices::Add(sum, RowScales(run, i, 0));
      } else {
        // In f32 too a run is summed by itself, or a long row would gather more rounding than its factors have.
        Vals more(columns(), is_int8() ? matrices_.IntegerZeros() : matrices_.Zeros());
        add_products(i, more);
        for (int j = 0; j < columns(); ++j)
          row[j] = is_int8() ? AddScaled(row[j], more[j], run, i, j) : Matrices::Add(row[j], more[j]);
      }
    }
    return sums;
  }

  Val RowScales(Val run, int i, int which) const {
    return matrices_.BroadcastRows(row_scales_, (run * 2 + which) * schedule_.rows + grid_.Row(i));
  }

  Val AddScaled(Val sums, Val dots, Val run, int i, int j) const {
    const auto column_scales = [&](int which) {
      return matrices_.BroadcastColumns(column_scales_, (run * 2 + which) * tile_.most_columns() + Column(j));
    };
    const Val floats = matrices_.ToFloats(dots);
    const Val scaled = Matrices::Multiply(floats, column_scales(0));
    sums = Matrices::Add(sums, Matrices::Multiply(scaled, RowScales(run, i, 0)));
    if (!tile_.matrices[j / grid_.columns].layout().encoding->has_offset) return sums;
    const Val offsets = column_scales(1);
    return Matrices::Add(sums, Matrices::Multiply(offsets, RowScales(run, i, 1)));
  }

  void StoreBand(Val band, const Vals& sums) const {
    const int unit = 4 / lanes_;  // Elements in four words.
    for (int i = 0; i < grid_.rows; ++i) {
      If(Equal(grid_.Row(i) / band_rows_, band), [&] {
        const Val start = grid_.Row(i) % band_rows_ * (band_stride_ / 4);
        for (int j = 0; j < columns(); ++j)
          Matrices::Store({shared_, (start + Column(j) / 4) * unit, band_stride_ / lanes_}, sums[i * columns() + j]);
      });
    }
  }

  // Of a row in the band that starts at `first`.
  std::vector<Vals> CollectQuad(Val first, Val row) const {
    std::vector<Vals> parts(parts_);
    for (int part = 0; part < parts_; ++part)
      parts[part] = shared_.Floats(4, row * (band_stride_ / 4) + tile_.Quad() + part * tile_.quads());
    if (!is_scaled()) return parts;
    const Val row_scale =
        factors_->memory.Floats(4, tile_.line(first + row) * factors_->line_items + factors_->scale_at)[0];
    const Val first_column = tile_.first_weight_row + tile_.Quad() * 4;
    for (const auto [matrix, quad] : llvm::zip_equal(tile_.matrices, parts)) {
      for (int i = 0; i < 4; ++i) quad[i] = quad[i] * matrix.RangeScale(first_column + i) * row_scale;
    }
    return parts;
  }

  void Deliver(const Vals& sums, TakeSums take) const {
    For(0, schedule_.rows, band_rows_, [&](Val first) {
      If(first < tile_.real_rows, [&] {
        StoreBand(first / band_rows_, sums);
        frame_.Barrier();
        For(0, band_rows_, tile_.RowStep(), [&](Val step) {
          const Val row = step + tile_.FirstRow();
          take(first + row, CollectQuad(first, row));
        });
        frame_.Barrier();
      });
    });
  }

  const Tile& tile_;
  Frame& frame_;
  const MatmulSchedule& schedule_;
  Matrices matrices_;
  int parts_;
  std::optional<RowFactors> factors_;
  int pieces_;  // That a row's value is the sum of.

  // Shared memory has the staged rows and then the columns, and in the end each band of rows of the sums in turn.
  // All but the rows count words.
  int run_words_, lanes_;
  int row_stride_, column_stride_, columns_at_;
  int band_rows_, band_stride_;
  Memory shared_, row_scales_, column_scales_;

  SubgroupGrid grid_;
  Staging staging_;
};

}  // namespace

void MultiplyOnMatrices(const Tile& tile, TakeSums take) { MatrixProduct(tile).Emit(take); }

// A workgroup takes a line, and a thread every few runs of it.
Launch EmitRowFactors(Frame& frame, MatrixShape::Factors factors) {
  const Linear linear(frame, /*for_tiles=*/true);
  const Activations input = linear.StoredInput();
  const RowFactors rows(frame, linear, factors);
  const int64_t lines = ir::HeadCount(linear.input().getType());
  const Val line = frame.block() * lines + frame.item();
  const Val start = line * rows.line_items;
  std::optional<Val> factor;
  if (factors == Factors::kF16) {
    const Val own = FoldOne(frame.thread(), linear.runs(), frame.threads(), I32(0), [&](Val run, Val largest) {
      const Vals words = input.Fetch(line, run);
      for (const Val x : input.is_quantized() ? Vals{Activations::SummaryOf(words).scale * 127} : words)
        largest = Max(largest, MagnitudeBits(x));
      return largest;
    });
    const Val scale = RangeScale(Combine(frame, own, kernel::Max, frame.threads()));
    If(Equal(frame.thread(), 0), [&] { rows.memory.Store(start + rows.scale_at, Vals(4, scale)); });
    factor = InverseOfPowerOfTwo(scale);
  }
  For(frame.thread(), linear.runs(), frame.threads(), [&](Val run) {
    const Vals words = PackFactors(frame, factors, input.Floats(input.Fetch(line, run), factor), rows.pieces);
    const Val first = start + run * rows.run_items;
    for (int i = 0; i < rows.run_items; ++i) rows.memory.Store(first + i, llvm::ArrayRef(words).slice(4 * i, 4));
  });
  return {.items = lines, .work = linear.runs() * kRunInputs * kWorkPerElement};
}

}  // namespace gemcut::gpu
