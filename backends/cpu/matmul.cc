#include "backends/cpu/matmul.h"

#include "backends/cpu/matmul_steps.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Fold;
using kernel::For;

// From this many rows and a whole tile, unpacking the weights once into scratch costs less than doing so in registers
// for each row.
constexpr int64_t kManyRows = 4;

// How far ahead of its reads one row asks for weights. The hardware's own prefetch stops at each page.
constexpr int64_t kPrefetchBytes = 1024;

class StripEmitter {
 public:
  StripEmitter(Frame& frame, const StripProduct& product)
      : frame_(frame),
        product_(product),
        type_(mlir::cast<ir::MatrixType>(product.matrix.getType())),
        step_(MatmulStep::For(frame.target(), product.input.getType(), type_.getEncoding())),
        shape_(step_->shape()),
        lanes_(frame.target().lanes),
        block_bytes_(PanelLayout(type_.getEncoding()).block_bytes),
        steps_per_block_(type_.getEncoding().block_size / shape_.inputs),
        blocks_(type_.getColumns() / type_.getEncoding().block_size),
        chunk_blocks_(shape_.chunk_inputs / type_.getEncoding().block_size) {}

  void Emit() {
    ClearSums();
    kernel::If(
        product_.row_count < std::max<int64_t>(kManyRows, shape_.tile.rows), [&] { EmitFewRows(); },
        [&] { EmitManyRows(); });
    For(0, product_.row_count, 1,
        [&](Val row) { step_->Finish(InputRow(row), blocks_ * steps_per_block_, SumAddress(row, 0)); });
  }

 private:
  BlockReader Reader(Val output, Val block) const {
    return {frame_.target(), type_, frame_.Argument(product_.matrix), product_.first_output + output, lanes_, block};
  }

  // Where the input of `row + ahead` starts. Consecutive rows differ by constants, and so share a register.
  Val InputRow(Val row, int ahead = 0) const {
    if (!product_.input_offsets.value()) {
      return frame_.ArgumentRow(product_.input, product_.first_row + row) + ahead * RowBytes(product_.input.getType());
    }
    return frame_.Argument(product_.input) + Load(kernel::Int(64), product_.input_offsets + (row + ahead) * 8);
  }

  Val SumAddress(Val row, Val output) const { return product_.sums + (row * kStripRows + output) * 4; }

  void ClearSums() const {
    For(0, product_.row_count * kStripRows, lanes_,
        [&](Val i) { StoreAt(product_.sums, i, kernel::Spread(F32(lanes_), 0)); });
  }

  // Block `block` of a panel or, past its end, of the same panel in the next strip, which this thread will likely take.
  Val Upcoming(Val block) const {
    return Select(block < blocks_, block, block + (kStripRows / kPanelRows - 1) * blocks_);
  }

  // Bound by memory: streams the weights, unpacking them in registers. The strip's panels advance together, as several
  // streams draw more from memory than one.
  void EmitFewRows() const {
    const int64_t blocks_at_once = CeilDiv(ir::kQ8BlockSize, type_.getEncoding().block_size);
    const int vectors = shape_.single_vectors;
    For(0, blocks_, blocks_at_once, [&](Val first_block) {
      // One loop over rows and outputs: given two, LLVM would hoist a block's inputs or weights, and spill them.
      For(0, product_.row_count * kStripRows, vectors * lanes_, [&](Val i) {
        const Val input = InputRow(i / kStripRows);
        Vals sums;
        for (int v = 0; v < vectors; ++v) sums.push_back(LoadAt(product_.sums, i + v * lanes_, lanes_));
        const auto advance = [&](Val block, Vals carried) {
          return AccumulateBlock(i % kStripRows, input, block, std::move(carried));
        };
        const Val end = Min(first_block + blocks_at_once, blocks_);
        sums = blocks_at_once == 1 ? advance(first_block, sums) : Fold(first_block, end, 1, sums, advance);
        for (int v = 0; v < vectors; ++v) StoreAt(product_.sums, i + v * lanes_, sums[v]);
      });
    });
  }

  Vals AccumulateBlock(Val output, Val input, Val block, Vals sums) const {
    std::vector<BlockReader> readers;
    readers.reserve(sums.size());
    for (int v = 0; v < std::ssize(sums); ++v) readers.push_back(Reader(output + v * lanes_, block));
    const Val ahead = (Upcoming(block + CeilDiv(kPrefetchBytes, block_bytes_)) - block) * block_bytes_;
    int64_t prefetched = 0;
    for (int step = 0; step < steps_per_block_; ++step) {
      for (; prefetched < block_bytes_ * (step + 1) / steps_per_block_; prefetched += kLineBytes) {
        for (size_t v = 0; v < readers.size(); v += kPanelRows / lanes_) {
          Prefetch(readers[v].address() + ahead + prefetched);
        }
      }
      step_->AccumulatePacked(readers, step, {input + (block * steps_per_block_ + step) * shape_.input_bytes}, sums);
    }
    return sums;
  }

  // The blocks that are unpacked at once.
  struct Chunk {
    Val first_step, steps;
    Val next_block;  // The start of the chunk after it,
    Val pace;        // and the bytes of each of its panels to ask for in one step of a tile.
  };

  // Bound by arithmetic: unpacks a chunk of the strip, runs every row over it, and moves on to the next chunk, which
  // has been fetched at an even pace meanwhile.
  void EmitManyRows() {
    unpacked_ = frame_.Allocate(chunk_blocks_ * steps_per_block_ * shape_.slots * kStripRows * 4);
    const Val tiles = product_.row_count / shape_.tile.rows;
    const Val in_whole_tiles = tiles * shape_.tile.rows;
    For(0, blocks_, chunk_blocks_, [&](Val first_block) {
      const Val blocks = Min(blocks_ - first_block, chunk_blocks_);
      UnpackChunk(first_block, blocks);
      const Val end = first_block + blocks;
      const Val next_bytes = Min(blocks_ - end % blocks_, chunk_blocks_) * block_bytes_;
      const Val steps = blocks * steps_per_block_;
      const Chunk chunk = {first_block * steps_per_block_, steps, Upcoming(end),
                           next_bytes / (steps * Max(tiles, 1)) + 1};
      For(0, in_whole_tiles, shape_.tile.rows, [&](Val row) { EmitTiles(row, shape_.tile.rows, chunk); });
      For(in_whole_tiles, product_.row_count, 1, [&](Val row) { EmitTiles(row, 1, chunk); });
    });
  }

  // `turn` counts the steps that these outputs have taken in this chunk, over all its tiles of rows.
  void PrefetchNext(const Chunk& chunk, Val output, Val turn) const {
    const int64_t bytes = CeilDiv(block_bytes_, steps_per_block_);
    for (int first = 0; first < shape_.tile.vectors * lanes_; first += kPanelRows) {
      const Val start = Reader(output + first, chunk.next_block).address() + turn * chunk.pace;
      for (int64_t at = 0; at < bytes; at += kLineBytes) Prefetch(start + at);
    }
  }

  // The scratch is [tile of outputs][step][slot][output], the order in which a tile reads it.
  int64_t VectorOffset(int vector) const {
    const int in_tile = vector % shape_.tile.vectors;
    return ((vector - in_tile) * chunk_blocks_ * steps_per_block_ * shape_.slots + in_tile) * lanes_ * 4;
  }

  Val SlotAddress(Val output, Val step, int slot) const {
    const int64_t width = shape_.tile.vectors * lanes_;
    const Val tile = unpacked_ + output / width * VectorOffset(shape_.tile.vectors);
    const Val start = tile + output % width * 4;
    return start + step * (shape_.slots * width * 4) + slot * width * 4;
  }

  void UnpackChunk(Val first_block, Val blocks) const {
    For(0, kStripRows, lanes_, [&](Val output) {
      For(0, blocks, 1, [&](Val block) {
        const BlockReader reader = Reader(output, first_block + block);
        for (int step = 0; step < steps_per_block_; ++step) {
          Vals values;  // All before the first store, so that slots can share their loads.
          for (int slot = 0; slot < shape_.slots; ++slot) values.push_back(step_->Unpack(reader, step, slot));
          for (int slot = 0; slot < shape_.slots; ++slot) {
            Store(SlotAddress(output, block * steps_per_block_ + step, slot), values[slot]);
          }
        }
      });
    });
  }

  // Advances the sums of `rows` rows, across the strip, by the unpacked chunk.
  void EmitTiles(Val first_row, int rows, const Chunk& chunk) const {
    // A row alone needs more sums in flight than a tile's width gives it.
    const int vectors = std::max(shape_.tile.vectors, rows == 1 ? shape_.single_vectors : 0);
    Vals starts;
    for (int row = 0; row < rows; ++row) starts.push_back(InputRow(first_row, row));
    For(0, kStripRows, vectors * lanes_, [&](Val output) {
      Vals addresses;
      Vals sums;
      for (int i = 0; i < rows * vectors; ++i) {
        addresses.push_back(SumAddress(first_row, output) + (i / vectors * kStripRows + i % vectors * lanes_) * 4);
        sums.push_back(Load(F32(lanes_), addresses.back()));
      }
      sums = Fold(0, chunk.steps, 1, step_->Arrange(sums, rows), [&](Val step, Vals carried) {
        if (rows > 1) PrefetchNext(chunk, output, first_row / rows * chunk.steps + step);
        Vals inputs = starts;
        for (Val& input : inputs) input = input + (chunk.first_step + step) * shape_.input_bytes;
        const auto slots = [&](int slot, int v) {
          return Load(kernel::Int(32, lanes_), SlotAddress(output, step, slot) + VectorOffset(v));
        };
        step_->Accumulate(slots, inputs, carried);
        return carried;
      });
      sums = step_->Restore(sums, rows);
      for (const auto [address, sum] : llvm::zip(addresses, sums)) Store(address, sum);
    });
  }

  Frame& frame_;
  const StripProduct& product_;
  ir::MatrixType type_;
  std::unique_ptr<MatmulStep> step_;
  MatmulStep::Shape shape_;
  int lanes_;
  int64_t block_bytes_;
  int steps_per_block_;
  int64_t blocks_;
  int64_t chunk_blocks_;
  Val unpacked_;
};

}  // namespace

void EmitStripProduct(Frame& frame, const StripProduct& product) { StripEmitter(frame, product).Emit(); }

}  // namespace gemcut::cpu
