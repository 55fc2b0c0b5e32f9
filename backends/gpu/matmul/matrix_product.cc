// The tiled matmul on cooperative matrices, with f32 accumulators.
//
// With f16 operands, quantized rows and weights are each rounded, which is far finer than their own quantization. Float
// weights fit an f16 once their row is scaled, and float rows are split into a high and a low term, so they keep the
// accuracy that the profile promises. With int8 operands nothing is rounded, but each subblock's sums must be scaled
// separately.
#include "backends/gpu/matmul/kernels.h"
#include "backends/gpu/matmul/tile.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/gpu/simt/matrices.h"

namespace gemcut::gpu {
namespace {

using OperandType = MatrixShape::OperandType;

constexpr int kPadding = 4;  // The words after each row in shared memory, which avoid bank conflicts.

// The input of a float matmul, converted into operands once for all its workgroups. A head row has the terms of each
// subblock, and then the power of two that it was divided by. Indices count items of four words.
struct RowOperands {
  RowOperands(Frame& frame, const Linear& linear, OperandType operands)
      : terms(operands == OperandType::kF16 && !ir::IsQuantized(linear.input().getType()) ? 2 : 1),
        subblock_items(terms * (operands == OperandType::kF16 ? 4 : 8)),
        scale_at(linear.subblocks() * subblock_items),
        head_row_items(scale_at + 2),
        memory(frame.ScratchBuffer(
            Scratch::kOperands, {.words_per_block = 4 * head_row_items * ir::HeadCount(linear.input().getType())})) {}

  int terms, subblock_items;
  int64_t scale_at, head_row_items;
  Memory memory;
};

class MatrixProduct {
 public:
  explicit MatrixProduct(const Tile& tile)
      : tile_(tile),
        frame_(tile.frame),
        schedule_(tile.schedule),
        matrices_(tile.frame),
        projections_(static_cast<int>(tile.matrices.size())),
        operands_(is_int8() ? std::nullopt : std::optional(RowOperands(frame_, tile.linear, matrices_.operands))),
        terms_(operands_ ? operands_->terms : 1),
        subblock_words_(matrices_.WordsOf(kSubblockInputs)),
        lanes_(std::min(4, matrices_.WordsOf(matrices_.k))),
        row_stride_(schedule_.subblocks * terms_ * subblock_words_ + kPadding),
        column_stride_(schedule_.subblocks * subblock_words_ + kPadding),
        columns_at_(schedule_.rows * row_stride_),
        band_rows_(std::max(32, tile.RowStep())),
        band_stride_(tile.max_columns() + kPadding),
        shared_(frame_.Shared(
            "tile", std::max(columns_at_ + tile.max_columns() * column_stride_, band_rows_ * band_stride_) / lanes_,
            lanes_)),
        grid_(frame_, schedule_.rows, schedule_.outputs, terms_, projections_),
        staging_(frame_, schedule_.stages) {}

  void Emit(TakeSums take) {
    is_int8() ? StageIntegers() : StageFloats();
    Vals zeros(grid_.rows * columns(), matrices_.Zeros());
    // The exact sums of i8 rows follow the floats, which then only carry a NaN.
    if (tile_.input.is_i8()) zeros.resize(2 * zeros.size(), matrices_.IntegerZeros());
    Vals sums = tile_.Accumulate(staging_, zeros,
                                 [&](Val subblock, Vals carried) { return AddSubblock(subblock, std::move(carried)); });
    for (int i = 0, count = grid_.rows * columns(); i < count && tile_.input.is_i8(); ++i)
      sums[i] = CoopMatrices::Add(sums[i], matrices_.ToFloats(sums[count + i]));
    Deliver(sums, take);
  }

 private:
  bool is_int8() const { return matrices_.operands == OperandType::kInt8; }
  bool is_scaled() const { return matrices_.operands == OperandType::kF16; }

  // A subgroup has the same columns of each projection.
  int columns() const { return projections_ * grid_.columns; }
  Val Column(int j) const { return grid_.Column(j % grid_.columns) + j / grid_.columns * schedule_.outputs; }

  // These take words, and divide before they multiply, so that the alignment of the result can be proved.
  MatrixView RowsAt(Val row, Val subblock, int word) const {
    const Val start = row * (row_stride_ / lanes_);
    return {shared_, start + subblock * (terms_ * subblock_words_ / lanes_) + word / lanes_, row_stride_ / lanes_};
  }
  MatrixView ColumnsAt(Val column, Val subblock, int word) const {
    const Val start = column * (column_stride_ / lanes_);
    return {shared_, start + subblock * (subblock_words_ / lanes_) + (columns_at_ + word) / lanes_,
            column_stride_ / lanes_};
  }
  void Put(const MatrixView& place, llvm::ArrayRef<Val> words) const {
    for (int i = 0; i < std::ssize(words) / lanes_; ++i)
      shared_.Store(place.first + i, words.slice(i * lanes_, lanes_));
  }

  void StageFloats() {
    for (const auto [projection, matrix] : llvm::enumerate(tile_.matrices)) {
      tile_.StageWeights(staging_, matrix, [&, first = static_cast<int>(projection) * schedule_.outputs](Val own) {
        const Val factor = is_scaled() ? InverseOfPowerOfTwo(matrix.RangeScale(tile_.first_weight_row + own)) : Val();
        return [=, this](Val column, Val subblock, const Subblock& weights) {
          const Vals values = is_scaled() ? weights.WeightsTimes(factor) : weights.Weights();
          Put(ColumnsAt(column + first, subblock, 0), PackOperands(frame_, matrices_.operands, values));
        };
      });
    }
    // Neighbouring threads copy neighbouring items.
    const int row_items = schedule_.subblocks * operands_->subblock_items;
    staging_.Add(schedule_.rows * row_items, 4, [&](Val index) {
      const Val row = index / row_items;
      const Val item = index % row_items;
      const Val start = tile_.head_row(row) * operands_->head_row_items;
      const Val place = RowsAt(row, I32(0), 0).first + item;
      const auto fetch = [=, this](Val step) {
        const Val wanted = step * operands_->subblock_items + item;
        return operands_->memory.Words(4,
                                       start + (schedule_.subblocks == 1 ? wanted : Min(wanted, operands_->scale_at)));
      };
      return Staging::Copy{fetch, [=, this](Val, llvm::ArrayRef<Val> words) { shared_.Store(place, words); }};
    });
  }

  // This also stages each row's scale and scaled sum, and each column's scale and offset, as [subblock][2][row or
  // column].
  void StageIntegers() {
    row_scales_ = frame_.Shared("row scales", schedule_.subblocks * 2 * schedule_.rows);
    column_scales_ = frame_.Shared("column scales", schedule_.subblocks * 2 * tile_.max_columns());
    for (const auto [projection, matrix] : llvm::enumerate(tile_.matrices)) {
      tile_.StageWeights(staging_, matrix, [&, first = static_cast<int>(projection) * schedule_.outputs](Val) {
        return [=, this](Val column, Val subblock, const Subblock& weights) {
          Put(ColumnsAt(column + first, subblock, 0), weights.UnbiasedBytes());
          const Val at = subblock * (2 * tile_.max_columns()) + column + first;
          column_scales_.Store(at, weights.scales());
          if (!weights.offsets().empty()) column_scales_.Store(at + tile_.max_columns(), weights.offsets());
        };
      });
    }
    tile_.StageRows(staging_, [this](Val row, Val subblock, llvm::ArrayRef<Val> fetched) {
      Put(RowsAt(row, subblock, 0), fetched.take_front(kQuadsPerSubblock));
      const Activations::Summary summary = Activations::SummaryOf(fetched);
      const Val at = subblock * (2 * schedule_.rows) + row;
      row_scales_.Store(at, {summary.scale});
      row_scales_.Store(at + schedule_.rows, {ToFloat(summary.SumOf(0, 1)) * summary.scale});
    });
  }

  // `sums` is this subgroup's matrices, by rows.
  Vals AddSubblock(Val subblock, Vals sums) const {
    const int step = matrices_.WordsOf(matrices_.k);
    Vals right;
    for (int word = 0; word < subblock_words_; word += step) {
      for (int j = 0; j < columns(); ++j) right.push_back(matrices_.LoadRight(ColumnsAt(Column(j), subblock, word)));
    }
    const auto add_products = [&](int i, llvm::MutableArrayRef<Val> row) {
      for (int word = 0; word < terms_ * subblock_words_; word += step) {
        const Val left = matrices_.LoadLeft(RowsAt(grid_.Row(i), subblock, word));
        for (int j = 0; j < columns(); ++j)
          row[j] = CoopMatrices::MultiplyAdd(left, right[word % subblock_words_ / step * columns() + j], row[j]);
      }
    };
    for (int i = 0; i < grid_.rows; ++i) {
      const auto row = llvm::MutableArrayRef(sums).slice(i * columns(), columns());
      if (is_scaled()) {
        add_products(i, row);
      } else if (tile_.input.is_i8()) {
        add_products(i, llvm::MutableArrayRef(sums).slice((grid_.rows + i) * columns(), columns()));
        for (Val& sum : row) sum = CoopMatrices::Add(sum, RowScales(subblock, i, 0));
      } else {
        // Each subblock is summed separately, even in f32, or a long row would gather more rounding error than its
        // operands have.
        Vals more(columns(), is_int8() ? matrices_.IntegerZeros() : matrices_.Zeros());
        add_products(i, more);
        for (int j = 0; j < columns(); ++j)
          row[j] = is_int8() ? AddScaled(row[j], more[j], subblock, i, j) : CoopMatrices::Add(row[j], more[j]);
      }
    }
    return sums;
  }

  Val RowScales(Val subblock, int i, int which) const {
    return matrices_.BroadcastRows(row_scales_, (subblock * 2 + which) * schedule_.rows + grid_.Row(i));
  }

  Val AddScaled(Val sums, Val dots, Val subblock, int i, int j) const {
    const auto column_scales = [&](int which) {
      return matrices_.BroadcastColumns(column_scales_, (subblock * 2 + which) * tile_.max_columns() + Column(j));
    };
    const Val floats = matrices_.ToFloats(dots);
    const Val scaled = CoopMatrices::Multiply(floats, column_scales(0));
    sums = CoopMatrices::Add(sums, CoopMatrices::Multiply(scaled, RowScales(subblock, i, 0)));
    if (!tile_.matrices[j / grid_.columns].layout().encoding->has_offset) return sums;
    const Val offsets = column_scales(1);
    return CoopMatrices::Add(sums, CoopMatrices::Multiply(offsets, RowScales(subblock, i, 1)));
  }

  void StoreBand(Val band, const Vals& sums) const {
    const int unit = 4 / lanes_;  // Elements in four words.
    for (int i = 0; i < grid_.rows; ++i) {
      If(Equal(grid_.Row(i) / band_rows_, band), [&] {
        const Val start = grid_.Row(i) % band_rows_ * (band_stride_ / 4);
        for (int j = 0; j < columns(); ++j)
          CoopMatrices::Store({shared_, (start + Column(j) / 4) * unit, band_stride_ / lanes_},
                              sums[i * columns() + j]);
      });
    }
  }

  // Each projection's quad of sums, for a row in the band that starts at `first`.
  std::vector<Vals> CollectQuad(Val first, Val row) const {
    std::vector<Vals> projections(projections_);
    for (int projection = 0; projection < projections_; ++projection)
      projections[projection] = shared_.Floats(4, row * (band_stride_ / 4) + tile_.Quad() + projection * tile_.quads());
    if (!is_scaled()) return projections;
    const Val row_scale =
        operands_->memory.Floats(4, tile_.head_row(first + row) * operands_->head_row_items + operands_->scale_at)[0];
    const Val first_column = tile_.first_weight_row + tile_.Quad() * 4;
    for (const auto [matrix, quad] : llvm::zip_equal(tile_.matrices, projections)) {
      for (int i = 0; i < 4; ++i) quad[i] = quad[i] * matrix.RangeScale(first_column + i) * row_scale;
    }
    return projections;
  }

  void Deliver(const Vals& sums, TakeSums take) const {
    For("band", 0, schedule_.rows, band_rows_, [&](Val first) {
      If(first < tile_.remaining_rows, [&] {
        StoreBand(first / band_rows_, sums);
        frame_.Barrier();
        For("step", 0, band_rows_, tile_.RowStep(), [&](Val step) {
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
  CoopMatrices matrices_;
  int projections_;
  std::optional<RowOperands> operands_;
  int terms_;  // The terms that each element of a row is split into.

  // Shared memory holds the staged rows and then the columns. At the end it holds the sums, one band of rows at a time.
  // All these count words, except band_rows_.
  int subblock_words_, lanes_;
  int row_stride_, column_stride_, columns_at_;
  int band_rows_, band_stride_;
  Memory shared_, row_scales_, column_scales_;

  SubgroupGrid grid_;
  Staging staging_;
};

}  // namespace

void MultiplyOnMatrices(const Tile& tile, TakeSums take) { MatrixProduct(tile).Emit(take); }

// A workgroup takes a head row, and a thread every few subblocks of it.
Launch EmitRowOperands(Frame& frame, MatrixShape::OperandType operands) {
  const Linear linear(frame, /*for_tiles=*/true);
  const Activations input = linear.StoredInput();
  const RowOperands rows(frame, linear, operands);
  const int64_t head_rows = ir::HeadCount(linear.input().getType());
  const Val head_row = frame.block() * head_rows + frame.item();
  const Val start = head_row * rows.head_row_items;
  std::optional<Val> factor;
  if (operands == OperandType::kF16) {
    const Val own = FoldOne(
        "subblock", frame.thread(), linear.subblocks(), frame.threads(), I32(0), [&](Val subblock, Val largest) {
          const Vals words = input.Fetch(head_row, subblock);
          for (const Val x : input.is_quantized() ? Vals{Activations::SummaryOf(words).scale * kMaxInt8} : words)
            largest = Max(largest, MagnitudeBits(x));
          return largest;
        });
    const Val scale = RangeScale(ClusterReduce(frame, own, kernel::Max, frame.threads()));
    If(Equal(frame.thread(), 0), [&] { rows.memory.Store(start + rows.scale_at, Vals(4, scale)); });
    factor = InverseOfPowerOfTwo(scale);
  }
  For("subblock", frame.thread(), linear.subblocks(), frame.threads(), [&](Val subblock) {
    const Vals words = PackOperands(frame, operands, input.Floats(input.Fetch(head_row, subblock), factor), rows.terms);
    const Val first = start + subblock * rows.subblock_items;
    for (int i = 0; i < rows.subblock_items; ++i) rows.memory.Store(first + i, llvm::ArrayRef(words).slice(4 * i, 4));
  });
  return {.items = head_rows, .work = linear.subblocks() * kSubblockInputs * kWorkPerElement};
}

}  // namespace gemcut::gpu
