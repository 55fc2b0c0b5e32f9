#include "backends/cpu/matmul/matmul.h"

#include "backends/cpu/matmul/matmul_steps.h"
#include "backends/cpu/matmul/strip_reader.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Fold;
using kernel::For;

// The parameters of a product's function.
struct Operands {
  Val weights;  // The strip's first panel.
  Val input;
  Val row_count;
  Val sums;
  Val unpacked, factors;  // Scratch.
  Val input_offsets;      // Null for consecutive rows.
};

class StripEmitter {
 public:
  StripEmitter(const Target& target, ir::MatrixType type, mlir::Type input, int width, const MatmulStep& step,
               Operands operands)
      : target_(target),
        encoding_(type.getEncoding()),
        step_(step),
        shape_(step.shape()),
        tiling_(step.tiling()),
        operands_(operands),
        strip_(target, type, width, tiling_.chunk_inputs, operands.weights, operands.factors),
        row_bytes_(RowBytes(input)),
        width_(width),
        lanes_(target.lanes),
        steps_per_piece_(strip_.piece_inputs() / shape_.inputs) {}

  // Takes the strip a chunk at a time. Given many rows, it unpacks the chunk into scratch and runs full tiles over
  // that. Leftover rows, and all of a small batch or of a narrow strip, read the packed weights directly.
  void Emit() const {
    const Val rows = operands_.row_count;
    const bool may_unpack = width_ == kStripRows;
    const Val tiles = may_unpack ? Select(rows < tiling_.min_rows_to_unpack, 0, rows / tiling_.tile.rows) : 0;
    const Val first_left = tiles * tiling_.tile.rows;
    For("element", 0, rows * kStripRows, lanes_,
        [&](Val i) { StoreAt(operands_.sums, i, kernel::Broadcast(F32(lanes_), 0)); });
    const auto factors_of = [&](const BlockReader& block, int group) { return step_.FactorsOf(block, group); };
    strip_.ForEachChunk(factors_of, [&](Val first, Val end) {
      if (may_unpack) kernel::If(tiles > 0, [&] { EmitUnpackedChunk(first, end, tiles); });
      kernel::If(first_left < rows, [&] { EmitPackedChunk(first, end, first_left); });
    });
    For("row", 0, rows, 1,
        [&](Val row) { step_.Finish(InputRow(row), strip_.pieces() * steps_per_piece_, SumAddress(row, 0)); });
  }

 private:
  // Where the input of `row + ahead` starts. Consecutive rows differ by constants, and so share a register.
  Val InputRow(Val row, int ahead = 0) const {
    if (!operands_.input_offsets.value()) return operands_.input + row * row_bytes_ + ahead * row_bytes_;
    return operands_.input + Load(kernel::Int(64), operands_.input_offsets + (row + ahead) * 8);
  }

  Vals InputRows(Val first_row, int rows) const {
    Vals starts;
    for (int row = 0; row < rows; ++row) starts.push_back(InputRow(first_row, row));
    return starts;
  }

  Vals InputsOfStep(Vals starts, Val step) const {
    for (Val& start : starts) start = start + step * shape_.input_bytes;
    return starts;
  }

  Val SumAddress(Val row, Val output) const { return operands_.sums + (row * kStripRows + output) * 4; }

  std::vector<BlockReader> Readers(Val output, int vectors, Val piece) const {
    std::vector<BlockReader> readers;
    readers.reserve(vectors);
    for (int v = 0; v < vectors; ++v) readers.push_back(strip_.Reader(output, v * lanes_, piece));
    return readers;
  }

  // A register tile, and the pieces that it is about to take.
  struct TileAt {
    Val first_row;
    Vals inputs;  // The start of each row.
    Val output;
    int vectors;
    Val first_piece;
  };

  // Loads a tile's sums, as [row][vector], passes them through `update`, and stores them.
  void UpdateSums(const TileAt& tile, llvm::function_ref<Vals(Vals)> update) const {
    Vals addresses;
    for (int i = 0; i < std::ssize(tile.inputs) * tile.vectors; ++i) {
      addresses.push_back(SumAddress(tile.first_row, tile.output) +
                          (i / tile.vectors * kStripRows + i % tile.vectors * lanes_) * 4);
    }
    const Vals partials =
        shape_.defers_block_scale ? update(Vals(addresses.size(), kernel::Broadcast(F32(lanes_), 0))) : Vals();
    Vals sums;
    for (const Val address : addresses) sums.push_back(Load(F32(lanes_), address));
    sums = shape_.defers_block_scale ? AddBlock(tile, partials, std::move(sums)) : update(std::move(sums));
    for (const auto [address, sum] : llvm::zip(addresses, sums)) Store(address, sum);
  }

  // Applies a super-block's scale and offsets, which its steps have left out of `partials`.
  Vals AddBlock(const TileAt& tile, const Vals& partials, Vals sums) const {
    for (int i = 0; i < std::ssize(sums); ++i) {
      const Val scale = strip_.Block(tile.output, i % tile.vectors * lanes_, tile.first_piece).BlockScale();
      sums[i] = MultiplyAdd(target_, partials[i], scale, sums[i]);
    }
    if (!encoding_.has_offset) return sums;
    return Fold("piece", 0, strip_.chunk_pieces(), 1, sums, [&](Val i, Vals so_far) {
      const auto offsets = [&](int group, int v) { return strip_.Reader(tile.output, v * lanes_, i).Offset(group); };
      step_.AddOffsets(offsets, InputsOfStep(tile.inputs, tile.first_piece + i), so_far);
      return so_far;
    });
  }

  // This path is bound by memory, or nearly. The strip's panels advance together, as several streams get more bandwidth
  // than one. Rows go to the tallest tiles that they fill.
  void EmitPackedChunk(Val first_piece, Val end_piece, Val first_row) const {
    const int64_t at_once = shape_.defers_block_scale ? strip_.chunk_pieces()
                                                      : CeilDiv(target_.schedule.packed_inputs, strip_.piece_inputs());
    const Val rows = operands_.row_count - first_row;
    const Val pace = (strip_.piece_bytes() + rows - 1) / rows;
    For("piece", first_piece, end_piece, at_once, [&](Val piece) {
      const Val end = Min(piece + at_once, end_piece);
      const Val ahead = strip_.Upcoming(piece + CeilDiv(target_.schedule.prefetch_bytes, strip_.piece_bytes()));
      Val row = first_row;
      for (int height = tiling_.packed_tile.rows; height > 0; height /= 2) {
        const Val end_row = operands_.row_count - rows % height;
        For("row", row, end_row, height, [&](Val top) {
          EmitPackedTiles(top, height, piece, end, {ahead + (top - first_row) * (end - piece) * pace, height * pace});
        });
        row = end_row;
      }
    });
  }

  // Each tile prefetches its rows' share of the weights to come, so that memory is busy during all of them.
  struct Prefetches {
    Val first, stride;  // Byte offsets in a panel: for the first piece, and from each piece to the next.
  };

  void EmitPackedTiles(Val row, int height, Val first_piece, Val end_piece, const Prefetches& prefetches) const {
    const int vectors = std::min({tiling_.packed_tile.vectors, tiling_.packed_accumulators / height, width_ / lanes_});
    const Vals starts = InputRows(row, height);
    For("output", 0, width_, vectors * lanes_, [&](Val output) {
      const auto advance = [&](Val piece, Vals sums) {
        const Val due = prefetches.first + (piece - first_piece) * prefetches.stride;
        return AddPiece(output, starts, piece, due, std::move(sums));
      };
      UpdateSums({row, starts, output, vectors, first_piece},
                 [&](const Vals& sums) { return Fold("piece", first_piece, end_piece, 1, sums, advance); });
    });
  }

  Vals AddPiece(Val output, const Vals& starts, Val piece, Val ahead, Vals sums) const {
    const int vectors = static_cast<int>(sums.size() / starts.size());
    const std::vector<BlockReader> readers = Readers(output, vectors, piece);
    int64_t prefetched = 0;
    for (int step = 0; step < steps_per_piece_; ++step) {
      for (; prefetched < strip_.piece_bytes() * (step + 1) / steps_per_piece_; prefetched += kCacheLineBytes) {
        strip_.Prefetch(output, vectors * lanes_, ahead, prefetched);
      }
      step_.AccumulatePacked(readers, step, InputsOfStep(starts, piece * steps_per_piece_ + step), sums);
    }
    return sums;
  }

  // The pieces that are unpacked at once.
  struct Chunk {
    Val first_piece, steps;
    Val next;         // The byte offset of the next chunk in a panel.
    Val pace;         // The bytes to prefetch for each step of a tile.
    Val burst_steps;  // A tile prefetches for this many steps at once, which keeps its inner loop short.
  };

  // What a burst prefetches of each panel: at least a step's worth at the fastest pace, which the fewest rows have.
  int64_t BurstBytes() const {
    const int64_t fewest_tiles = tiling_.min_rows_to_unpack / tiling_.tile.rows;
    return RoundUp(std::max(2 * kCacheLineBytes, CeilDiv(strip_.piece_bytes(), steps_per_piece_ * fewest_tiles)),
                   kCacheLineBytes);
  }

  // This path is compute-bound, so it prefetches the next chunk at an even pace.
  void EmitUnpackedChunk(Val first_piece, Val end_piece, Val tiles) const {
    const Val next_pieces = Min(strip_.pieces() - end_piece % strip_.pieces(), strip_.chunk_pieces());
    const Val steps = (end_piece - first_piece) * steps_per_piece_;
    const Val pace = next_pieces * strip_.piece_bytes() / (steps * tiles) + 1;
    const Chunk chunk = {first_piece, steps, strip_.Upcoming(end_piece), pace, Max(BurstBytes() / pace, 1)};
    if (tiling_.first_tile_unpacks) {
      EmitUnpackingTiles(chunk, end_piece);
    } else {
      UnpackChunk(first_piece, end_piece - first_piece);
    }
    For("tile", tiling_.first_tile_unpacks ? 1 : 0, tiles, 1, [&](Val tile) { EmitUnpackedTiles(tile, chunk); });
  }

  // The scratch is [tile of outputs][step][slot][output], the order in which a tile reads it.
  Val SlotAddress(Val output, Val step, int slot) const {
    const int64_t width = tiling_.tile.vectors * lanes_;
    const int64_t step_bytes = shape_.slots * width * 4;
    const Val tile = operands_.unpacked + output / width * (strip_.chunk_pieces() * steps_per_piece_ * step_bytes);
    const Val start = tile + output % width * 4;
    return start + step * step_bytes + slot * width * 4;
  }

  void UnpackChunk(Val first_piece, Val pieces) const {
    const int vectors = shape_.difference_slots > 0 ? tiling_.tile.vectors : 1;
    For("output", 0, kStripRows, vectors * lanes_, [&](Val output) {
      For("piece", 0, pieces, 1, [&](Val piece) {
        const std::vector<BlockReader> readers = Readers(output, vectors, first_piece + piece);
        for (int step = 0; step < steps_per_piece_; ++step) UnpackStep(readers, output, piece, step);
      });
    });
  }

  void UnpackStep(std::span<const BlockReader> readers, Val output, Val piece, int step) const {
    Vals previous;
    for (int v = 0; v < std::ssize(readers); ++v) {
      Vals values;  // All before the first store, so that slots can share their loads.
      for (int slot = 0; slot < shape_.slots; ++slot) values.push_back(step_.Unpack(readers[v], step, slot));
      for (int slot = 0; slot < shape_.slots; ++slot) {
        const bool is_difference = v > 0 && slot < shape_.difference_slots;
        Store(SlotAddress(output, piece * steps_per_piece_ + step, slot) + v * lanes_ * 4,
              is_difference ? AsByteLanes(values[slot]) - AsByteLanes(previous[slot]) : values[slot]);
      }
      previous = std::move(values);
    }
  }

  // Advances the sums of the first tile of rows by the packed chunk, and leaves each slot in the scratch.
  void EmitUnpackingTiles(const Chunk& chunk, Val end_piece) const {
    const auto [vectors, height] = tiling_.tile;
    const Vals starts = InputRows(0, height);
    For("output", 0, kStripRows, vectors * lanes_, [&](Val output) {
      const auto advance = [&](Val piece, Vals sums) {
        const Val first_step = (piece - chunk.first_piece) * steps_per_piece_;
        for (int64_t at = 0; at < strip_.piece_bytes(); at += 2 * kCacheLineBytes) {
          strip_.Prefetch(output, vectors * lanes_, chunk.next + first_step * chunk.pace, at / 2);
        }
        const std::vector<BlockReader> readers = Readers(output, vectors, piece);
        for (int step = 0; step < steps_per_piece_; ++step) {
          Vals unpacked(shape_.slots * vectors);
          const auto slots = [&](int slot, int v) {
            Val& value = unpacked[slot * vectors + v];
            if (!value.value()) {
              value = step_.Unpack(readers[v], step, slot);
              Store(SlotAddress(output, first_step + step, slot) + v * lanes_ * 4, value);
            }
            return value;
          };
          step_.Accumulate(slots, InputsOfStep(starts, piece * steps_per_piece_ + step), sums);
        }
        return sums;
      };
      UpdateSums({0, starts, output, vectors, chunk.first_piece},
                 [&](const Vals& sums) { return Fold("piece", chunk.first_piece, end_piece, 1, sums, advance); });
    });
  }

  // Advances the sums of one tile of rows, across the strip, by the unpacked chunk.
  void EmitUnpackedTiles(Val tile, const Chunk& chunk) const {
    const auto [vectors, height] = tiling_.tile;
    const Vals starts = InputRows(tile * height, height);
    For("output", 0, kStripRows, vectors * lanes_, [&](Val output) {
      const auto advance = [&](Val step, Vals sums) {
        const auto slots = [&](int slot, int v) {
          return Load(kernel::Int(32, lanes_), SlotAddress(output, step, slot) + v * lanes_ * 4);
        };
        step_.Accumulate(slots, InputsOfStep(starts, chunk.first_piece * steps_per_piece_ + step), sums);
        return sums;
      };
      const auto burst = [&](Val first, const Vals& sums) {
        const Val due = chunk.next + (tile * chunk.steps + first) * chunk.pace;
        for (int64_t at = 0; at < BurstBytes(); at += kCacheLineBytes)
          strip_.Prefetch(output, vectors * lanes_, due, at);
        return Fold("step", first, Min(first + chunk.burst_steps, chunk.steps), 1, sums, advance);
      };
      UpdateSums({tile * height, starts, output, vectors, chunk.first_piece}, [&](Vals sums) {
        return step_.Restore(
            Fold("burst", 0, chunk.steps, chunk.burst_steps, step_.Arrange(std::move(sums), height), burst), height);
      });
    });
  }

  const Target& target_;
  const Encoding& encoding_;
  const MatmulStep& step_;
  MatmulStep::Shape shape_;
  MatmulSchedule tiling_;
  Operands operands_;
  StripReader strip_;
  int64_t row_bytes_;
  int width_, lanes_;
  int steps_per_piece_;
};

}  // namespace

void EmitStripProduct(Frame& frame, const StripProduct& product) {
  const auto type = mlir::cast<ir::MatrixType>(product.matrix.getType());
  const Encoding& encoding = type.getEncoding();
  const mlir::Type input = product.input.getType();
  const auto step = MatmulStep::For(frame.target(), input, encoding);
  const MatmulStep::Shape shape = step->shape();
  const bool is_listed = product.input_offsets.value() != nullptr;
  const int64_t panel_bytes = PanelLayout(encoding).PanelBytes(type.getColumns());
  Vals arguments = {
      frame.Argument(product.matrix) + product.first_output / kPanelRows * panel_bytes,
      is_listed ? frame.Argument(product.input) : frame.ArgumentRow(product.input, product.first_row),
      product.row_count,
      product.sums,
      frame.Allocate("unpacked", step->tiling().chunk_inputs / shape.inputs * shape.slots * kStripRows * 4),
      frame.Allocate("factors", StripReader::ScratchBytes(encoding, step->tiling().chunk_inputs))};
  if (is_listed) arguments.push_back(product.input_offsets);

  const char* rows = ir::IsI8(input) ? "i8" : ir::IsQ8Row(input) ? "q8_row" : ir::IsQuantized(input) ? "q8" : "f32";
  const std::string name = Cat("product.", encoding.name, ".", rows, ".", type.getColumns(), is_listed ? ".listed" : "",
                               product.width == kStripRows ? "" : Cat(".by", product.width));
  kernel::Call(name, arguments, [&](const Vals& p) {
    const Operands operands = {p[0], p[1], p[2], p[3], p[4], p[5], is_listed ? p[6] : Val()};
    StripEmitter(frame.target(), type, input, product.width, *step, operands).Emit();
  });
}

}  // namespace gemcut::cpu
