// Both layouts cut codes into the same bit planes, so codes move as whole words and are only transposed. Group scales
// are cut anew, since the CPU has a stream of them for each block, and a GPU a number for each subblock.
#include "backends/repack/repack_kernel.h"

#include "backends/artifact/weight_bytes.h"
#include "backends/cpu/simd/buffers.h"
#include "backends/gpu/simt/buffers.h"
#include "backends/kernel/expression.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "runtime/artifact/format.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::repack {
namespace {

using gpu::kSubblockInputs;
using gpu::Plane;
using kernel::Int;
using kernel::Val;
using kernel::Vals;

constexpr int kRows = gpu::kPanelRows;
constexpr int kItemRows = cpu::kPanelRows;

int64_t LowBits(int bits) { return (int64_t{1} << bits) - 1; }

// Takes a vector for each of a power of two of columns, with a lane for each row. Gives the same elements row by row.
Vals Transpose(Vals vectors) {
  const size_t half = vectors.size() / 2;
  for (size_t round = 1; round < vectors.size(); round *= 2) {
    Vals zipped;
    for (size_t i = 0; i < half; ++i) {
      for (const int first : {0, kRows / 2}) {
        const auto pick = [&](int lane) { return first + lane / 2 + lane % 2 * kRows; };
        zipped.push_back(Shuffle(vectors[i], vectors[i + half], kRows, pick));
      }
    }
    vectors = std::move(zipped);
  }
  return vectors;
}

// The low `bits` bits of each lane, end to end.
Val Narrowed(Val numbers, int bits) {
  if (bits >= 8) return Convert(Int(bits, kRows), numbers);
  Val packed = Bitcast(Int(8 * kRows), Convert(Int(8, kRows), numbers & LowBits(bits)));
  for (int stride = 8, kept = bits; stride < 64; stride *= 2, kept *= 2) {
    int64_t mask = 0;
    for (int at = 0; at < 64; at += 2 * stride) mask |= LowBits(2 * kept) << at;
    packed = (packed | packed >> (stride - kept)) & mask;
  }
  return Convert(Int(bits * kRows), packed);
}

// Reads the stored rows that make one panel of planes. Rows past the matrix's last read as zeros.
class StoredRows {
 public:
  StoredRows(ir::MatrixType type, Val matrix, Val expert, Val first_row) : layout_(cpu::LayoutOf(type)) {
    const Val above = expert * PaddedRows(type);
    const int64_t panel_bytes = layout_.PanelBytes(type.getColumns());
    if (type.getRows() % kRowsPerUnit != 0) rows_ = Convert(Int(32), Min(type.getRows() - first_row, kRows));
    if (layout_.rows != 1) {
      starts_ = {matrix + (above + first_row) / layout_.rows * panel_bytes};
      lane_ = first_row % layout_.rows;
      return;
    }
    for (int row = 0; row < kRows; ++row) {
      starts_.push_back(matrix + (above + Min(first_row + row, type.getRows() - 1)) * panel_bytes);
    }
  }

  // The array at `at` has `bytes` for each row. Gives them as an i32 for each row.
  Val Numbers(Val at, int bytes) const {
    const Val numbers = WithoutPadding(Column(at, bytes), 0, 1);
    return bytes == 4 ? numbers : ZeroExtend(Int(32, kRows), numbers);
  }

  // Gives `count` elements of `bytes` for each row in turn, from the arrays that start at `at`. Only `stored` of those
  // exist, and the rest are zeros. Each element is XORed with `flip`.
  Vals Elements(Val at, int bytes, int count, int stored, int64_t flip) const {
    Vals vectors;
    if (layout_.rows != 1) {
      for (int i = 0; i < count; ++i) {
        vectors.push_back(i < stored ? Column(at + i * bytes * layout_.rows, bytes) : Zeros(bytes, kRows));
      }
      vectors = Transpose(std::move(vectors));
    } else {
      for (const Val start : starts_) vectors.push_back(Run(start + at, bytes, count, stored));
    }
    int first = 0;
    for (Val& vector : vectors) {
      vector = WithoutPadding(vector ^ flip, first, count);
      first += vector.lanes();
    }
    return vectors;
  }

 private:
  static Val Zeros(int bytes, int lanes) { return kernel::Broadcast(Int(8 * bytes, lanes), 0); }

  static Val Run(Val address, int bytes, int count, int stored) {
    if (stored <= 0) return Zeros(bytes, count);
    if (stored >= count) return Load(Int(8 * bytes, count), address);
    return Shuffle(Load(Int(8 * bytes, stored), address), Zeros(bytes, stored), count,
                   [&](int lane) { return std::min(lane, stored); });
  }

  Val Column(Val at, int bytes) const {
    if (layout_.rows != 1) return Load(Int(8 * bytes, kRows), starts_.front() + lane_ * bytes + at);
    llvm::SmallVector<mlir::Value> elements;
    for (const Val start : starts_) elements.push_back(Load(Int(8 * bytes), start + at).value());
    return Val(kernel::Create<mlir::vector::FromElementsOp>(Int(8 * bytes, kRows), mlir::ValueRange(elements)));
  }

  // The vector has elements from number `first`, of which each row has `per_row`.
  Val WithoutPadding(Val vector, int first, int per_row) const {
    if (!rows_.value()) return vector;
    return Select((kernel::Iota(vector.lanes()) + first) / per_row < rows_, vector, 0);
  }

  cpu::PanelLayout layout_;
  Vals starts_;  // Of the panel, or of each line.
  Val lane_;     // The first row's, in a panel.
  Val rows_;     // How many of them the matrix has. Null if it has no padding.
};

// Fills in one panel of planes, a span at a time. A span is a block, or a subblock of plain floats.
class PanelWriter {
 public:
  PanelWriter(ir::MatrixType type, StoredRows rows, Val panel)
      : encoding_(type.getEncoding()),
        from_(cpu::LayoutOf(type)),
        to_(gpu::LayoutOf(type)),
        rows_(std::move(rows)),
        panel_(panel),
        span_(std::max(encoding_.block_size, kSubblockInputs)) {}

  void Write(Val exponents) const {
    // Planes are padded to 32 bytes, and those of numbers follow one another.
    std::vector<Plane> numbers = to_.fields;
    if (to_.scales.bits != 0) numbers.push_back(to_.scales);
    numbers.push_back(to_.exponents);
    for (const Plane& next : llvm::drop_begin(numbers)) Store(Start(next) + -32, kernel::Broadcast(Int(32, 8), 0));

    const int64_t whole = to_.columns / span_;
    kernel::For("span", 0, whole, 1, [&](Val span) { WriteSpan(span, span_); });
    if (const int rest = static_cast<int>(to_.columns % span_); rest != 0) WriteSpan(whole, rest);
    Store(Start(to_.exponents), Convert(Int(32, kRows), Load(Int(8, kRows), exponents)));
  }

 private:
  Val Start(const Plane& plane) const { return panel_ + 4 * plane.at; }

  void WriteSpan(Val span, int inputs) const {
    const Val at = span * from_.PanelBytes(span_);
    if (to_.scales.bits != 0) Put(to_.scales, span, Scales(at));
    const Vals stream = FieldStream(at);
    for (int subblock = 0; subblock < span_ / kSubblockInputs; ++subblock) {
      const Val step = span * (span_ / kSubblockInputs) + subblock;
      for (const Plane& plane : to_.codes) PutCodes(plane, step, at + from_.SubblockAt(subblock), inputs);
      for (const Plane& plane : to_.fields) {
        Put(plane, step,
            encoding_.codebook != nullptr ? Tail(at, subblock, plane.bits) : Fields(stream, subblock) >> plane.shift);
      }
    }
  }

  void Put(const Plane& plane, Val step, Val numbers) const {
    Store(Start(plane) + step * (plane.bits * kRows / 8), Narrowed(numbers, plane.bits));
  }

  // The CPU interleaves rows by the word or, for floats, by the code.
  void PutCodes(const Plane& plane, Val step, Val at, int inputs) const {
    const int bytes = encoding_.has_integer_codes() ? 4 : encoding_.bits / 8;
    const int width = std::min(plane.bits, 4);
    for (int word = 0; word < plane.bits; word += width) {
      const int stored = encoding_.has_integer_codes() ? width : inputs - 4 * word / bytes;
      const Vals vectors = rows_.Elements(at + (plane.shift + word) * from_.word_bytes, bytes, 4 * width / bytes,
                                          stored, to_.has_signed_codes() ? 0x80808080 : 0);
      const Val items = Start(plane) + word * to_.wide_words() + step * (4 * width * kRows);
      for (int i = 0; i < std::ssize(vectors); ++i) Store(items + i * vectors[i].lanes() * bytes, vectors[i]);
    }
  }

  Val Scales(Val at) const {
    const Val scales = rows_.Numbers(at, from_.scale_bytes);
    return encoding_.has_offset ? scales | rows_.Numbers(at + from_.offsets_at, 2) << 16 : scales;
  }

  Vals FieldStream(Val at) const {
    Vals words;
    if (encoding_.codebook != nullptr) return words;
    for (int word = from_.fields_at; word < from_.codes_at; word += from_.word_bytes) {
      words.push_back(rows_.Numbers(at + word, 4));
    }
    return words;
  }

  Val Fields(const Vals& stream, int subblock) const {
    Val fields = kernel::Broadcast(Int(32, kRows), 0);
    int filled = 0;
    const auto add = [&](int bit, int bits) {
      if (bits == 0) return;
      Val field = stream[bit / 32] >> bit % 32;
      if (bit % 32 + bits > 32) field = field | stream[bit / 32 + 1] << (32 - bit % 32);
      fields = fields | (field & LowBits(bits)) << std::exchange(filled, filled + bits);
    };
    for (int group = subblock * to_.groups; group < (subblock + 1) * to_.groups; ++group) {
      add(from_.GroupScaleBit(group), encoding_.group_scale_bits);
      add(from_.GroupOffsetBit(group), encoding_.group_offset_bits);
    }
    return fields;
  }

  Val Tail(Val at, int subblock, int bits) const {
    const cpu::TailPlane plane = from_.TailPlaneOf(bits);
    return rows_.Numbers(at + (plane.at + subblock * bits / 8 * from_.rows), plane.item_bytes()) >> subblock * bits % 8;
  }

  const Encoding& encoding_;
  cpu::PanelLayout from_;
  gpu::PlaneLayout to_;
  StoredRows rows_;
  Val panel_;
  int span_;
};

}  // namespace

int64_t ItemBytes(ir::MatrixType stored) { return kItemRows / kRows * 4 * gpu::LayoutOf(stored).panel_words; }

void EmitRepackKernel(ir::MatrixType stored, mlir::ValueRange arguments) {
  const auto binding = [&](int index) { return Load(kernel::Pointer(), Val(arguments[0]) + 8 * index); };
  const Val matrix = binding(RepackBindings::kStored);
  const Val out = binding(RepackBindings::kItem);
  const int64_t expert_rows = RoundUp(stored.getRows(), kRowsPerUnit);
  kernel::For("panel", 0, kItemRows / kRows, 1, [&](Val panel) {
    const Val row = Val(arguments[2]) * kItemRows + panel * kRows;
    const PanelWriter writer(stored, StoredRows(stored, matrix, row / expert_rows, row % expert_rows),
                             out + panel * (4 * gpu::LayoutOf(stored).panel_words));
    writer.Write(matrix + MatrixSize(stored) + row);
  });
}

}  // namespace gemcut::repack
