#include "backends/cpu/matmul.h"

#include "backends/cpu/matmul_steps.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Fold;
using kernel::For;

constexpr int64_t kLineBytes = 64;

// From this many rows, unpacking the weights once into scratch costs less than doing so in registers for each row.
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
    kernel::If(product_.row_count < kManyRows, [&] { EmitFewRows(); }, [&] { EmitManyRows(); });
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

  // Bound by memory: streams the weights, unpacking them in registers.
  void EmitFewRows() {
    const int vectors = shape_.single_vectors;
    For(0, kStripRows, vectors * lanes_, [&](Val output) {
      For(0, product_.row_count, 1, [&](Val row) {
        const Val input = InputRow(row);
        const Vals zeros(vectors, kernel::Spread(F32(lanes_), 0));
        const Vals sums = Fold(0, blocks_, 1, zeros, [&](Val block, Vals carried) {
          AccumulateBlock(output, input, block, carried);
          return carried;
        });
        for (int v = 0; v < vectors; ++v) Store(SumAddress(row, output + v * lanes_), sums[v]);
      });
    });
  }

  void AccumulateBlock(Val output, Val input, Val block, Vals& sums) const {
    std::vector<BlockReader> readers;
    readers.reserve(sums.size());
    for (int v = 0; v < std::ssize(sums); ++v) readers.push_back(Reader(output + v * lanes_, block));
    int64_t prefetched = 0;
    for (int step = 0; step < steps_per_block_; ++step) {
      for (; prefetched < block_bytes_ * (step + 1) / steps_per_block_; prefetched += kLineBytes) {
        for (size_t v = 0; v < readers.size(); v += kPanelRows / lanes_) {
          Prefetch(readers[v].address() + (prefetched + kPrefetchBytes));
        }
      }
      step_->Accumulate([&](int slot, int v) { return step_->Unpack(readers[v], step, slot); },
                        {input + (block * steps_per_block_ + step) * shape_.input_bytes}, sums);
    }
  }

  // Bound by arithmetic: unpacks a chunk of the strip, runs every row over it, and moves on to the next chunk.
  void EmitManyRows() {
    unpacked_ = frame_.Allocate(chunk_blocks_ * steps_per_block_ * shape_.slots * kStripRows * 4);
    For(0, product_.row_count * kStripRows, lanes_,
        [&](Val i) { Store(product_.sums + i * 4, kernel::Spread(F32(lanes_), 0)); });
    const Val in_whole_tiles = product_.row_count - product_.row_count % shape_.tile.rows;
    For(0, blocks_, chunk_blocks_, [&](Val first_block) {
      const Val blocks = Min(blocks_ - first_block, chunk_blocks_);
      UnpackChunk(first_block, blocks);
      const Val first_step = first_block * steps_per_block_;
      const Val steps = blocks * steps_per_block_;
      For(0, in_whole_tiles, shape_.tile.rows, [&](Val row) { EmitTiles(row, shape_.tile.rows, first_step, steps); });
      For(in_whole_tiles, product_.row_count, 1, [&](Val row) { EmitTiles(row, 1, first_step, steps); });
    });
  }

  // The scratch is [tile of outputs][step][slot][output], the order in which a tile reads it.
  Val SlotAddress(Val output, Val step, int slot) const {
    const int64_t width = shape_.tile.vectors * lanes_;
    const Val tile = unpacked_ + output / width * (chunk_blocks_ * steps_per_block_ * shape_.slots * width * 4);
    const Val start = tile + output % width * 4;
    return start + step * (shape_.slots * width * 4) + slot * width * 4;
  }

  void UnpackChunk(Val first_block, Val blocks) const {
    For(0, kStripRows, lanes_, [&](Val output) {
      For(0, blocks, 1, [&](Val block) {
        const BlockReader reader = Reader(output, first_block + block);
        // The same place in the next chunk, which then arrives while the rows run over this one.
        for (int64_t at = 0; at < block_bytes_; at += kLineBytes) {
          Prefetch(reader.address() + (chunk_blocks_ * block_bytes_ + at));
        }
        for (int step = 0; step < steps_per_block_; ++step) {
          for (int slot = 0; slot < shape_.slots; ++slot) {
            const Val value = step_->Unpack(reader, step, slot);
            Store(SlotAddress(output, block * steps_per_block_ + step, slot), value);
          }
        }
      });
    });
  }

  // Advances the sums of `rows` rows, across the strip, by the unpacked chunk.
  void EmitTiles(Val first_row, int rows, Val first_step, Val steps) const {
    const int vectors = shape_.tile.vectors;
    Vals starts;
    for (int row = 0; row < rows; ++row) starts.push_back(InputRow(first_row, row));
    For(0, kStripRows, vectors * lanes_, [&](Val output) {
      Vals addresses;
      Vals sums;
      for (int i = 0; i < rows * vectors; ++i) {
        addresses.push_back(SumAddress(first_row, output) + (i / vectors * kStripRows + i % vectors * lanes_) * 4);
        sums.push_back(Load(F32(lanes_), addresses.back()));
      }
      sums = Fold(0, steps, 1, sums, [&](Val step, Vals carried) {
        Vals inputs = starts;
        for (Val& input : inputs) input = input + (first_step + step) * shape_.input_bytes;
        const auto slots = [&](int slot, int v) {
          return Load(kernel::Int(32, lanes_), SlotAddress(output, step, slot) + v * lanes_ * 4);
        };
        step_->Accumulate(slots, inputs, carried);
        return carried;
      });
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
