#include "backends/cpu/matmul/matmul_steps.h"

#include "backends/cpu/matmul/neon_steps.h"
#include "backends/cpu/matmul/q8_step.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

// One input: sum += weight * input.
class FloatStep : public MatmulStep {
 public:
  FloatStep(const Target& target, const Encoding& weights) : target_(target), weights_(weights) {}

  Shape shape() const override { return {.inputs = 1, .input_bytes = 4, .slots = 1}; }

  // A sum waits for its last multiply-add, so one row needs several vectors in flight, unless unpacking fills the wait.
  MatmulSchedule tiling() const override {
    MatmulSchedule tiling = target_.schedule.float_matmul;
    tiling.packed_tile.vectors = std::min(tiling.packed_tile.vectors, kStripRows / target_.lanes);
    if (!weights_.has_blocks()) return tiling;
    tiling.min_rows_to_unpack = tiling.tile.rows;
    tiling.chunk_inputs = std::max(tiling.chunk_inputs, weights_.block_size);
    tiling.packed_tile.vectors = 2;
    if (weights_.has_integer_codes()) tiling.packed_tile = {1, 1};  // These take much code to unpack.
    return tiling;
  }

  Val Unpack(const BlockReader& block, int step, int /*slot*/) const override {
    return Bitcast(Int(32, target_.lanes), block.Weight(step));
  }

  void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const override {
    const int vectors = static_cast<int>(sums.size() / inputs.size());
    Vals weights;
    for (int v = 0; v < vectors; ++v) weights.push_back(Bitcast(F32(target_.lanes), slots(0, v)));
    for (size_t row = 0; row < inputs.size(); ++row) {
      const Val x = Load(F32(), inputs[row]);
      for (int v = 0; v < vectors; ++v) {
        sums[row * vectors + v] = MultiplyAdd(target_, weights[v], x, sums[row * vectors + v]);
      }
    }
  }

 private:
  const Target& target_;
  const Encoding& weights_;
};

// A block of an i8 row, times weights with no scale: sum += dot(levels, inputs). Until Finish, a sum holds the bits of
// an i32. Where the target cannot multiply a full byte by -128, the slots are the low nibbles and then the high ones.
class I8Step : public MatmulStep {
 public:
  I8Step(const Target& target, const Encoding& weights)
      : target_(target),
        weights_(weights),
        passes_(DotProduct::NeedsSignedCodes(target, LargestLevel(weights)) ? 2 : 1) {}

  Shape shape() const override { return {ir::kQ8BlockSize, Q8Block::kBytes, passes_ * kQuadsPerSubblock}; }
  MatmulSchedule tiling() const override { return target_.schedule.integer_matmul; }

  Val Unpack(const BlockReader& block, int step, int slot) const override {
    const Val levels = block.Levels(step * kQuadsPerSubblock + slot % kQuadsPerSubblock);
    return passes_ == 1 ? levels : (levels >> (slot / kQuadsPerSubblock * 4)) & 0x0F0F0F0F;
  }

  void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const override {
    for (int pass = 0; pass < passes_; ++pass) {
      const auto levels = [&](int quad, int v) { return slots(pass * kQuadsPerSubblock + quad, v); };
      std::vector dots(sums.size(), DotProduct(target_, passes_ == 1 ? LargestLevel(weights_) : 15));
      AddQuads(target_, levels, inputs, 0, kQuadsPerSubblock, dots);
      for (const auto [sum, dot] : llvm::zip(sums, dots)) {
        const Val total = dot.Total();
        sum = Bitcast(sum.type(), Bitcast(total.type(), sum) + (total << 4 * pass));
      }
    }
  }

  void Finish(Val input, int64_t steps, Val sums) const override {
    FinishI8Sums(target_, weights_.zero_point, input, steps, sums);
  }

 private:
  const Target& target_;
  const Encoding& weights_;
  int passes_;
};

}  // namespace

void AddQuads(const Target& target, MatmulStep::Slots slots, const Vals& inputs, int first_quad, int quads,
              std::span<DotProduct> dots) {
  const int vectors = static_cast<int>(dots.size() / inputs.size());
  for (int quad = first_quad; quad < first_quad + quads; ++quad) {
    Vals levels;
    for (int v = 0; v < vectors; ++v) levels.push_back(slots(quad, v));
    for (size_t row = 0; row < inputs.size(); ++row) {
      const Val x = Broadcast(Int(32, target.lanes), Load(Int(32), inputs[row] + (Q8Block::kCodes + 4 * quad)));
      for (int v = 0; v < vectors; ++v) dots[row * vectors + v].Add(levels[v], x);
    }
  }
}

Val SumOfInputs(const Target& target, Val block, int group, int groups) {
  const Val whole = Load(F32(), block + Q8Block::kSum);
  if (groups == 1) return whole;
  const Val word = Load(Int(32), block + Q8Block::kHalfCodeSums);
  const Val negated = Convert(F32(), Q8Block::HasPairSums(target) ? SumHalves(word) : word);
  const Val minus_first = negated * Load(F32(), block + Q8Block::kScale);
  return group == 0 ? 0 - minus_first : whole + minus_first;
}

bool DefersRowScale(mlir::Type input, const Encoding& weights) {
  return ir::IsQ8Row(input) && weights.block_size == ir::kQ8BlockSize && weights.group_size == ir::kQ8BlockSize &&
         !weights.has_offset;
}

void ApplyRowScale(const Target& target, Val input, Val sums) {
  const Val scale = Load(F32(), input + Q8Block::kScale);
  kernel::For("output", 0, kStripRows, target.lanes,
              [&](Val i) { StoreAt(sums, i, LoadAt(sums, i, target.lanes) * scale); });
}

void FinishI8Sums(const Target& target, int surplus, Val input, int64_t steps, Val sums) {
  const Vals zeros = {kernel::Broadcast(Int(32), 0), kernel::Broadcast(F32(), 0)};
  const Vals totals = kernel::Fold("step", 0, steps, 1, zeros, [&](Val step, Vals so_far) {
    const Val block = input + step * Q8Block::kBytes;
    return Vals{so_far[0] + Load(Int(32), block + Q8Block::kSum), so_far[1] + Load(F32(), block + Q8Block::kScale)};
  });
  const Val excess = totals[0] * surplus;
  const Val zero_or_nan = totals[1];
  kernel::For("output", 0, kStripRows, target.lanes, [&](Val i) {
    const Val exact = Load(Int(32, target.lanes), sums + i * 4) - excess;
    StoreAt(sums, i, Convert(F32(target.lanes), exact) + zero_or_nan);
  });
}

std::unique_ptr<MatmulStep> MatmulStep::For(const Target& target, mlir::Type input, const Encoding& weights) {
  if (target.has_neon_dot() && ir::IsQuantized(input)) return NeonStepFor(target, input, weights);
  if (ir::IsI8(input)) return std::make_unique<I8Step>(target, weights);
  if (ir::IsQuantized(input)) return Q8StepFor(target, input, weights);
  return std::make_unique<FloatStep>(target, weights);
}

}  // namespace gemcut::cpu
