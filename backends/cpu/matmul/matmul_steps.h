// The innermost step of a matmul, for rows of f32, q8 or i8.
#pragma once

#include <memory>

#include "backends/cpu/simd/frame.h"
#include "backends/cpu/simd/panel_reader.h"

namespace gemcut::cpu {

// A step advances a tile of sums by a few inputs. For each vector of outputs it needs a few vectors of unpacked
// weights, its slots, and does not care whether they come straight from the matrix or were unpacked earlier.
class MatmulStep {
 public:
  using Slots = llvm::function_ref<Val(int slot, int vector)>;

  struct Shape {
    int inputs;       // In one step.
    int input_bytes;  // That those take in a row.
    int slots;
    Tile tile;           // Over unpacked weights,
    int many_rows;       // which pay from this many rows.
    int chunk_inputs;    // Unpacked at once: a strip of them should fit the first-level cache.
    int packed_rows;     // The tallest tile over packed weights, a power of two,
    int packed_vectors;  // and the widest.
  };

  static std::unique_ptr<MatmulStep> For(const Target& target, mlir::Type input, const Encoding& weights);
  virtual ~MatmulStep() = default;

  virtual Shape shape() const = 0;

  // A slot of the block's step number `step`, as a vector of i32.
  virtual Val Unpack(const BlockReader& block, int step, int slot) const = 0;

  // `sums` is [row][vector], and `inputs` has the address of each row's inputs.
  virtual void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const = 0;

  // The same straight from the matrix, with a block for each vector.
  virtual void AccumulatePacked(std::span<const BlockReader> blocks, int step, const Vals& inputs, Vals& sums) const {
    Accumulate([&](int slot, int vector) { return Unpack(blocks[vector], step, slot); }, inputs, sums);
  }

  // A step may keep a tile's sums in an order of its own. These go before and after a series of Accumulate.
  virtual Vals Arrange(Vals sums, int /*rows*/) const { return sums; }
  virtual Vals Restore(Vals sums, int /*rows*/) const { return sums; }

  // Turns one row's sums for a strip into f32, in place, after all its steps. `input` is the start of the row.
  virtual void Finish(Val /*input*/, int64_t /*steps*/, Val /*sums*/) const {}
};

// Finish for an i8 row, whose sums have the bits of an i32 and took each weight `surplus` too high.
void FinishWholeSums(const Target& target, int surplus, Val input, int64_t steps, Val sums);

}  // namespace gemcut::cpu
