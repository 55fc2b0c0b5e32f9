// The product on cooperative matrices. Sums are f32.
//
// Factors are f32 too where the GPU has that. Elsewhere, quantized rows and weights are each rounded to f16, which is
// far finer than their own steps. Weights that are floats fit an f16 once their row is scaled, and their rows go in as
// two f16s each, so they keep the accuracy that the profile promises.
#include "backends/gpu/teams.h"
#include "backends/gpu/tile_products.h"

namespace gemcut::gpu {
namespace {

constexpr int kCollectedRows = 32;
constexpr int kRunsPerSum = 4;

Val PowerOfTwo(Val exponent) { return AsFloat((exponent + kExponentBias) << 23); }

}  // namespace

bool MatrixProduct::Suits(ir::LinearOp linear, const Abilities& abilities) {
  const mlir::Type input = linear.getInput().getType();
  if (ir::IsQuantized(input) || abilities.float_matrices) return !ir::IsWhole(input);
  return llvm::all_of(linear.getWeights().getTypes(), [](mlir::Type type) {
    const Encoding& encoding = mlir::cast<ir::MatrixType>(type).getEncoding();
    return !encoding.has_blocks() && encoding.bits <= 16;
  });
}

MatrixProduct::MatrixProduct(const Tile& tile)
    : tile_(tile),
      size_(tile.frame.abilities().matrix_size),
      in_halves_(!tile.frame.abilities().float_matrices),
      pieces_(in_halves_ && !tile.input.is_quantized() ? 2 : 1),
      runs_(in_halves_ ? 2 / pieces_ : 1),
      stride_(runs_ * kQuadsPerRun + 2),  // The padding spreads rows over the banks.
      side_(static_cast<int>(std::sqrt(tile.frame.threads() / tile.frame.abilities().subgroup_size))),
      rows_(tile.frame.Shared("rows", pieces_ * tile.rows * stride_, in_halves_ ? kernel::F16(4) : kernel::F32(4))),
      columns_(tile.frame.Shared("columns", kTileOutputs * stride_, in_halves_ ? kernel::F16(4) : kernel::F32(4))) {
  Frame& frame = tile.frame;
  const Val subgroup = frame.thread() / frame.SubgroupSize();
  first_row_ = subgroup / side_ * (tile.rows / side_);
  first_column_ = subgroup % side_ * (kTileOutputs / side_);
  if (!in_halves_) return;

  exponents_ = frame.Shared("exponents", tile.rows);
  const int team = frame.threads() / tile.rows;
  const Val row = frame.thread() / team;
  const Val line = tile.line(row);
  const Val member = frame.thread() % team;
  const Vals own = Fold(member, tile.all_runs, team, {I32(0)}, [&](Val run, Vals largest) {
    const Vals x = pieces_ == 1 ? Vals{tile.input.SummaryOf(line, run).scale * 127} : tile.input.Floats(line, run);
    for (const Val value : x) largest[0] = Max(largest[0], AsBits(value) & INT32_MAX);
    return largest;
  });
  const Val exponent =
      Max((Combine(frame, own[0], kernel::Max, team) >> 23) - (kExponentBias + kTopExponent), 1 - kExponentBias);
  If(Equal(member, 0), [&] { exponents_.Store(row, {exponent}); });
  frame.Barrier();
}

void MatrixProduct::Stage(const Matrix& matrix, Val first_run) const {
  const auto put = [&](const Memory& memory, Val row, Val step, llvm::ArrayRef<Val> run) {
    const Val start = row * stride_;
    const Val first = start + step * kQuadsPerRun;
    for (int quad = 0; quad < kQuadsPerRun; ++quad) memory.Store(first + quad, run.slice(4 * quad, 4));
  };
  tile_.StageWeights(matrix, first_run, runs_, [&](Val column, Val step, const Run& weights) {
    if (!in_halves_) return put(columns_, column, step, weights.Weights());
    put(columns_, column, step, weights.WeightsTimes(PowerOfTwo(0 - matrix.Exponent(tile_.first_weight_row + column))));
  });
  tile_.StageRows(first_run, runs_, [&](Val row, Val step, Val line, Val run) {
    if (!in_halves_) return put(rows_, row, step, tile_.input.Floats(line, run));
    Vals high = tile_.input.Floats(line, run, PowerOfTwo(0 - exponents_.Word(row)));
    if (pieces_ == 2) {
      Vals low = high;
      for (const auto [rest, leading] : llvm::zip(low, high)) {
        leading = AsFloat(AsBits(leading) & -(1 << 13));  // The bits that an f16 has.
        rest = rest - leading;
      }
      put(rows_, row + tile_.rows, step, low);
    }
    put(rows_, row, step, high);
  });
}

// `sums` is this subgroup's square of matrices, by rows.
Vals MatrixProduct::MultiplyStaged(Val runs, const Vals& sums) const {
  const int count = kTileOutputs / side_ / size_;
  return Fold(0, runs * kQuadsPerRun, size_ / 4, sums, [&](Val quad, Vals carried) {
    Vals right(count);
    for (int j = 0; j < count; ++j)
      right[j] = matrices::LoadRight(size_, columns_, (first_column_ + j * size_) * stride_ + quad, stride_);
    for (int i = 0; i < count * pieces_; ++i) {
      const Val row = first_row_ + (i / count * tile_.rows + i % count * size_);
      const Val left = matrices::LoadLeft(size_, rows_, row * stride_ + quad, stride_);
      for (int j = 0; j < count; ++j) {
        Val& sum = carried[i % count * count + j];
        sum = matrices::MultiplyAdd(left, right[j], sum);
      }
    }
    return carried;
  });
}

// Which thread has which element of a matrix is not known, so they pass through shared memory, some rows at a time.
Vals MatrixProduct::Collect(const Matrix& matrix, const Vals& sums) const {
  Frame& frame = tile_.frame;
  const int count = kTileOutputs / side_ / size_;
  const Memory collected = frame.Shared("collected", kCollectedRows * kTileQuads, kernel::F32(4));
  Vals column_factors(4);
  const Val first_column = tile_.first_weight_row + tile_.Quad() * 4;
  for (int i = 0; i < 4 && in_halves_; ++i) column_factors[i] = PowerOfTwo(matrix.Exponent(first_column + i));
  Vals values;
  for (int first = 0; first < tile_.rows; first += kCollectedRows) {
    If(Equal(first_row_ / kCollectedRows, first / kCollectedRows), [&] {
      const Val corner = (first_row_ - first) * kTileOutputs + first_column_;
      for (int i = 0; i < count * count; ++i) {
        const Val at = (corner + (i / count * kTileOutputs + i % count) * size_) / 4;
        matrices::Store(collected, at, kTileQuads, sums[i]);
      }
    });
    frame.Barrier();
    for (int step = 0; step < kCollectedRows; step += tile_.RowStep()) {
      Vals quad = collected.Floats(4, frame.thread() + step * kTileQuads);
      if (in_halves_) {
        const Val factor = PowerOfTwo(exponents_.Word(tile_.FirstRow() + (first + step)));
        for (int i = 0; i < 4; ++i) quad[i] = quad[i] * column_factors[i] * factor;
      }
      llvm::append_range(values, quad);
    }
    frame.Barrier();
  }
  return values;
}

Vals MatrixProduct::Multiply(const Matrix& matrix, Val first, Val end) const {
  const int count = kTileOutputs / side_ / size_;
  GEMCUT_CHECK(tile_.rows == kTileOutputs && count * size_ * side_ == kTileOutputs);
  const auto add = [&](Val first_run, Vals sums) {
    Stage(matrix, first_run);
    tile_.frame.Barrier();
    sums = MultiplyStaged(tile_.all_runs % runs_ == 0 ? I32(runs_) : Min(tile_.all_runs - first_run, runs_), sums);
    tile_.frame.Barrier();
    return sums;
  };
  return Collect(matrix, Fold(first, end, runs_, Vals(count * count, matrices::Zeros(size_)), add));
}

Vals MatrixProduct::operator()(const Matrix& matrix) const {
  if (in_halves_) return Multiply(matrix, 0, tile_.all_runs);
  // A few runs are summed by themselves, or a long row would gather more rounding than its factors have.
  return Fold(0, tile_.all_runs, kRunsPerSum, Vals(4 * tile_.RowsPerThread(), Float(0)), [&](Val first, Vals sums) {
    const Vals more = Multiply(matrix, first, Min(first + kRunsPerSum, tile_.all_runs));
    for (const auto [sum, x] : llvm::zip_equal(sums, more)) sum = sum + x;
    return sums;
  });
}

}  // namespace gemcut::gpu
