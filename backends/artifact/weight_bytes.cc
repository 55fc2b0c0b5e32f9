#include "backends/artifact/weight_bytes.h"

#include <cstring>

#include "backends/cpu/simd/buffers.h"
#include "backends/gpu/simt/buffers.h"
#include "backends/weights/weights.h"
#include "ir/dialect/values.h"
#include "ir/encodings/bounds.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut {
namespace {

constexpr int64_t kSliceBytes = int64_t{8} << 20;
constexpr int64_t kItemRows = cpu::kPanelRows;  // A multiple of every layout's panel.
static_assert(kItemRows % gpu::kPanelRows == 0 && cpu::kStripRows == kRowsPerUnit);

bool IsForGpu(ir::MatrixType type) { return type.getLayout() == ir::Layout::kPlanes; }

int64_t PackedRowBytes(ir::MatrixType type) {
  if (IsForGpu(type)) return gpu::LayoutOf(type).panel_words * 4 / gpu::kPanelRows;
  const cpu::PanelLayout layout = cpu::LayoutOf(type);
  return layout.PanelBytes(type.getColumns()) / layout.rows;
}

void PackStored(ir::MatrixType type, Bytes stored, std::byte* packed) {
  if (IsForGpu(type)) return gpu::PackRows(gpu::LayoutOf(type), stored, packed);
  cpu::PackRows(cpu::LayoutOf(type), stored, type.getColumns(), packed);
}

void FindExponents(ir::MatrixType type, Bytes stored, int8_t* exponents) {
  const size_t row_bytes = type.getEncoding().RowBytes(type.getColumns());
  std::vector<float> weights(type.getColumns());
  for (size_t row = 0; row < stored.size() / row_bytes; ++row) {
    Decode(type.getEncoding(), stored.subspan(row * row_bytes, row_bytes), weights);
    exponents[row] = gpu::RowExponent(weights);
  }
}

// Fills `packed` with one expert's rows from `first`, or with zeros for rows past its last. `exponents` are those of
// the whole matrix, or empty if they are not wanted.
void PackSlice(ir::PackOp pack, int64_t expert, int64_t first, const WeightSource& source, ThreadPool& pool,
               std::span<std::byte> packed, std::span<int8_t> exponents) {
  const ir::MatrixType type = pack.getType();
  const int64_t item_bytes = kItemRows * PackedRowBytes(type);
  pool.Run(CeilDiv(std::ssize(packed), item_bytes), [&](int64_t item, int /*thread*/) {
    const std::span place = packed.subspan(item * item_bytes);
    const int64_t row = first + item * kItemRows;
    const int64_t rows = std::min<int64_t>(kItemRows, type.getRows() - row);
    if (rows < kItemRows) std::memset(place.data(), 0, std::min<int64_t>(item_bytes, std::ssize(place)));
    if (rows <= 0) return;
    std::vector<std::byte> buffer;
    const Bytes stored = EvaluateRows(pack.getInput(), expert * type.getRows() + row, rows, source, buffer);
    PackStored(type, stored, place.data());
    if (!exponents.empty())
      FindExponents(type, stored, &exponents[expert * RoundUp(type.getRows(), kRowsPerUnit) + row]);
  });
}

int64_t ExpertCount(ir::MatrixType type) { return std::max<int64_t>(type.getExperts(), 1); }

}  // namespace

int64_t WeightSize(mlir::Value weight) {
  const auto type = mlir::dyn_cast<ir::MatrixType>(weight.getType());
  return type ? MatrixSize(type) : 4 * ir::LastAxis(weight.getType());
}

int64_t MatrixSize(ir::MatrixType packed) { return ExpertCount(packed) * PaddedRows(packed) * PackedRowBytes(packed); }

int64_t PaddedRows(ir::MatrixType packed) {
  return packed.getLayout() == ir::Layout::kLines ? packed.getRows() : RoundUp(packed.getRows(), kRowsPerUnit);
}

int64_t ExponentsSize(ir::MatrixType packed) { return ExpertCount(packed) * RoundUp(packed.getRows(), kRowsPerUnit); }

absl::Status StreamWeight(mlir::Value weight, const WeightSource& source, ThreadPool& pool,
                          absl::FunctionRef<absl::Status(Bytes)> consume, bool with_exponents) {
  auto pack = weight.getDefiningOp<ir::PackOp>();
  if (!pack) {
    const std::vector<float> values = EvaluateVector(weight, source);
    return consume(std::as_bytes(std::span(values)));
  }

  const ir::MatrixType type = pack.getType();
  const int64_t row_bytes = PackedRowBytes(type);
  const int64_t slice_rows = std::min(RoundUp(CeilDiv(kSliceBytes, row_bytes), kItemRows), PaddedRows(type));
  const auto memory = std::make_unique_for_overwrite<std::byte[]>(slice_rows * row_bytes);
  std::vector<int8_t> exponents(with_exponents ? ExponentsSize(type) : 0);
  for (int64_t expert = 0; expert < ExpertCount(type); ++expert) {
    for (int64_t first = 0; first < PaddedRows(type); first += slice_rows) {
      const std::span slice(memory.get(), std::min(slice_rows, PaddedRows(type) - first) * row_bytes);
      PackSlice(pack, expert, first, source, pool, slice, exponents);
      RETURN_IF_ERROR(consume(slice));
    }
  }
  return with_exponents ? consume(std::as_bytes(std::span(exponents))) : absl::OkStatus();
}

// Packing only moves bits, so mixing packed bounds is the same as packing mixed ones.
std::vector<std::byte> RandomPattern(mlir::Value weight, float rms, const WeightSource& source) {
  const auto type = mlir::dyn_cast<ir::MatrixType>(weight.getType());
  const int64_t half = type ? kItemRows * PackedRowBytes(type) : WeightSize(weight);
  std::vector<std::byte> pattern(2 * half);
  if (type) {
    const RowBounds bounds = BoundsOfRandomRows(type.getEncoding(), rms, kItemRows, type.getColumns());
    PackStored(type, bounds.low, pattern.data());
    PackStored(type, bounds.high, pattern.data() + half);
  } else {
    const std::vector<float> values = EvaluateVector(weight, source);
    for (const int64_t at : {int64_t{0}, half}) std::memcpy(pattern.data() + at, values.data(), half);
  }
  return pattern;
}

}  // namespace gemcut
