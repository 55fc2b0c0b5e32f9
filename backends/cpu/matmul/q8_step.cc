// A step takes a q8 block of inputs, which spans one or two groups of weights. Each group's dot product starts from
// -centre * (sum of the input codes), so that a zero point costs no float operation. Then, with scales as floats,
//   sum += (the groups' dot * scale) * input scale + offset * (sum of inputs)
// After vpmaddubsw, the vpmaddwd that widens a sum applies a K-quant's group scale for nothing. There the step is
//   partial += (the groups' dot * group scale) * input scale
// and the super-block's scale and the offsets are applied once, after its eight steps. With one scale for the whole
// row of inputs, that is applied once too, and the step is
//   sum += dot * scale
#include "backends/cpu/matmul/q8_step.h"

#include "backends/cpu/simd/dot_product.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

class Q8Step : public MatmulStep {
 public:
  Q8Step(const Target& target, mlir::Type input, const Encoding& weights)
      : target_(target),
        weights_(weights),
        groups_(static_cast<int>(ir::kQ8BlockSize) / weights.group_size),
        largest_level_(LargestLevel(weights)),
        has_signed_codes_(DotProduct::NeedsSignedCodes(target, largest_level_)),
        has_integer_scales_(target.dot == DotInstruction::kMaddubs && weights.block_size == kMaxBlockSize),
        defers_row_scale_(DefersRowScale(input, weights)) {
    GEMCUT_CHECK(!has_signed_codes_ || weights.zero_point == 128);
    if (has_signed_codes_) return;
    // Centred, each 16-bit lane of vpmaddubsw can sum a whole group, even 32 codes of 5 bits or 16 of 6. Where that is
    // not enough, DotProduct widens its sums on the way.
    const auto fits = [&](int level) { return level * kMaxInt8 * weights.group_size / 2 <= INT16_MAX; };
    const int middle = (largest_level_ + 1) / 2;
    const bool centring_helps = target.dot == DotInstruction::kMaddubs && !fits(largest_level_) && fits(middle);
    centre_ = weights.zero_point == 0 && centring_helps ? middle : weights.zero_point;
  }

  // The slots are the eight quads of levels, each group's scale, and then any offsets that a step applies.
  Shape shape() const override {
    return {.inputs = ir::kQ8BlockSize,
            .input_bytes = Q8Block::kBytes,
            .slots = kQuadsPerSubblock + groups_ * (adds_offsets() ? 2 : 1),
            .defers_block_scale = has_integer_scales_};
  }
  MatmulSchedule tiling() const override {
    return groups_ == 1 ? target_.schedule.integer_matmul : target_.schedule.two_group_matmul;
  }

  GroupFactors FactorsOf(const BlockReader& block, int group) const override {
    GroupFactors factors = MatmulStep::FactorsOf(block, group);
    const int surplus = has_signed_codes_ ? 0 : centre_ - weights_.zero_point;
    if (weights_.has_offset && surplus != 0) factors.offset = factors.offset + factors.scale * surplus;
    if (has_integer_scales_) {
      factors.scale = Bitcast(F32(target_.lanes), DotProduct::Multiplier(block.IntegerGroupScale(group)));
    }
    return factors;
  }

  Val Unpack(const BlockReader& block, int step, int slot) const override {
    const int quad = step * kQuadsPerSubblock + slot;
    if (slot < kQuadsPerSubblock) return has_signed_codes_ ? block.Numbers(quad) : block.Levels(quad);
    const int group = step * groups_ + (slot - kQuadsPerSubblock) % groups_;
    const GroupFactors factors = block.has_stored_factors() ? block.Factors(group) : FactorsOf(block, group);
    return Bitcast(Int(32, target_.lanes), slot < kQuadsPerSubblock + groups_ ? factors.scale : factors.offset);
  }

  void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const override {
    const int vectors = static_cast<int>(sums.size() / inputs.size());
    const auto float_slot = [&](int slot, int v) { return Bitcast(F32(target_.lanes), slots(slot, v)); };
    if (defers_row_scale_) {
      std::vector<DotProduct> dots = Dots(slots, inputs, vectors, 0);
      for (size_t i = 0; i < sums.size(); ++i) {
        const Val scale = float_slot(kQuadsPerSubblock, static_cast<int>(i) % vectors);
        sums[i] = MultiplyAdd(target_, Convert(F32(target_.lanes), dots[i].Total()), scale, sums[i]);
      }
      return;
    }
    Vals scaled(sums.size());
    for (int group = 0; group < groups_; ++group) {
      std::vector<DotProduct> dots = Dots(slots, inputs, vectors, group);
      for (size_t i = 0; i < dots.size(); ++i) {
        const int v = static_cast<int>(i) % vectors;
        if (has_integer_scales_) {
          const Val product = dots[i].Total();
          scaled[i] = Pinned(target_, group == 0 ? product : scaled[i] + product);
          continue;
        }
        const Val dot = Convert(F32(target_.lanes), dots[i].Total());
        const Val scale = float_slot(kQuadsPerSubblock + group, v);
        scaled[i] = Pinned(target_, group == 0 ? dot * scale : MultiplyAdd(target_, dot, scale, scaled[i]));
      }
    }
    for (size_t i = 0; i < sums.size(); ++i) {
      const Val product = has_integer_scales_ ? Convert(F32(target_.lanes), scaled[i]) : scaled[i];
      sums[i] = MultiplyAdd(target_, product, Load(F32(), inputs[i / vectors] + Q8Block::kScale), sums[i]);
    }
    if (!adds_offsets()) return;
    AddOffsets([&](int group, int v) { return float_slot(kQuadsPerSubblock + groups_ + group, v); }, inputs, sums);
  }

  void AddOffsets(Slots offsets, const Vals& inputs, Vals& sums) const override {
    const int vectors = static_cast<int>(sums.size() / inputs.size());
    for (int group = 0; group < groups_; ++group) {
      for (size_t row = 0; row < inputs.size(); ++row) {
        const Val input_sum = SumOfInputs(target_, inputs[row], group, groups_);
        for (int v = 0; v < vectors; ++v) {
          sums[row * vectors + v] = MultiplyAdd(target_, offsets(group, v), input_sum, sums[row * vectors + v]);
        }
      }
    }
  }

  void Finish(Val input, int64_t /*steps*/, Val sums) const override {
    if (defers_row_scale_) ApplyRowScale(target_, input, sums);
  }

 private:
  bool adds_offsets() const { return weights_.has_offset && !has_integer_scales_; }

  Val NegatedCodeSums(Val block, int group) const {
    const auto load = [&](int at) {
      const Val words = kernel::Broadcast(Int(32, target_.lanes), Load(Int(32), block + at));
      return Q8Block::HasPairSums(target_) ? AsShortLanes(words) : words;
    };
    if (groups_ == 1) return load(Q8Block::kCodeSums);
    const Val first_half = load(Q8Block::kHalfCodeSums);
    return group == 0 ? first_half : load(Q8Block::kCodeSums) - first_half;
  }

  // One group's dot products, as [row][vector].
  std::vector<DotProduct> Dots(Slots slots, const Vals& inputs, int vectors, int group) const {
    const int quads = kQuadsPerSubblock / groups_;
    std::vector<DotProduct> dots;
    for (const Val input : inputs) {
      DotProduct dot(target_, largest_level_);
      if (centre_ != 0) dot.Centre(centre_, NegatedCodeSums(input, group), quads);
      for (int v = 0; v < vectors; ++v) {
        if (has_integer_scales_) dot.MultiplyBy(slots(kQuadsPerSubblock + group, v));
        dots.push_back(dot);
      }
    }
    AddQuads(target_, slots, inputs, group * quads, quads, dots);
    return dots;
  }

  const Target& target_;
  const Encoding& weights_;
  int groups_;
  int largest_level_;
  bool has_signed_codes_;
  bool has_integer_scales_;
  bool defers_row_scale_;
  int centre_ = 0;  // What is subtracted from each level. If that is not the zero point, the offsets make up for it.
};

}  // namespace

std::unique_ptr<MatmulStep> Q8StepFor(const Target& target, mlir::Type input, const Encoding& weights) {
  return std::make_unique<Q8Step>(target, input, weights);
}

}  // namespace gemcut::cpu
