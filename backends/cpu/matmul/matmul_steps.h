// The matmul microkernels, for rows of f32, q8 or i8.
#pragma once

#include <memory>

#include "backends/cpu/simd/dot_product.h"
#include "backends/cpu/simd/frame.h"
#include "backends/cpu/simd/panel_reader.h"

namespace gemcut::cpu {

// A step advances a register tile of sums by a few inputs. For each vector of outputs it needs a few vectors of
// unpacked weights, called slots. They may come straight from the matrix, or from scratch.
class MatmulStep {
 public:
  using Slots = llvm::function_ref<Val(int slot, int vector)>;

  struct Shape {
    int inputs;       // The inputs that one step takes.
    int input_bytes;  // Their size in a row.
    int slots;
    // If set, a series of steps covers one block of weights, and starts from sums of 0. The caller then multiplies them
    // by the block's scale, adds them to the true sums, and calls AddOffsets for each step.
    bool defers_block_scale = false;
    // In scratch, this many leading slots hold the bytewise difference from the tile's previous vector, if it has one.
    int difference_slots = 0;
  };

  static std::unique_ptr<MatmulStep> For(const Target& target, mlir::Type input, const Encoding& weights);
  virtual ~MatmulStep() = default;

  virtual Shape shape() const = 0;
  virtual MatmulSchedule tiling() const = 0;

  // What is stored of each group of a super-block before its steps run.
  virtual GroupFactors FactorsOf(const BlockReader& block, int group) const { return block.Factors(group); }

  // A slot of the block's step number `step`, as a vector of i32.
  virtual Val Unpack(const BlockReader& block, int step, int slot) const = 0;

  // `sums` is [row][vector], and `inputs` has the address of each row's inputs.
  virtual void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const = 0;

  // Like Accumulate, but reads the packed matrix, with a block for each vector.
  virtual void AccumulatePacked(std::span<const BlockReader> blocks, int step, const Vals& inputs, Vals& sums) const {
    Accumulate([&](int slot, int vector) { return Unpack(blocks[vector], step, slot); }, inputs, sums);
  }

  // `offsets` gives the f32 offset of each of the step's groups.
  virtual void AddOffsets(Slots /*offsets*/, const Vals& /*inputs*/, Vals& /*sums*/) const {}

  // A step may keep a tile's sums in its own order. Arrange goes before a series of Accumulate, and Restore after it.
  virtual Vals Arrange(Vals sums, int /*rows*/) const { return sums; }
  virtual Vals Restore(Vals sums, int /*rows*/) const { return sums; }

  // Turns one row's sums for a strip into f32, in place, after all its steps. `input` is the start of the row.
  virtual void Finish(Val /*input*/, int64_t /*steps*/, Val /*sums*/) const {}
};

// Adds some quads of each row's block, times the levels in those slots, to `dots`, which is [row][vector].
void AddQuads(const Target& target, MatmulStep::Slots slots, const Vals& inputs, int first_quad, int quads,
              std::span<DotProduct> dots);

// The f32 sum of the inputs in one of a q8 block's one or two groups.
Val SumOfInputs(const Target& target, Val block, int group, int groups);

// Whether a step can leave the input's scale out of its sums, so that Finish applies it once, through ApplyRowScale.
bool DefersRowScale(mlir::Type input, const Encoding& weights);
void ApplyRowScale(const Target& target, Val input, Val sums);

// Implements Finish for an i8 row. Its sums hold the bits of an i32, and counted each weight `surplus` too high.
void FinishI8Sums(const Target& target, int surplus, Val input, int64_t steps, Val sums);

}  // namespace gemcut::cpu
