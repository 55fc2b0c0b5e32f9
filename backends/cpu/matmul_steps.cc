#include "backends/cpu/matmul_steps.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

// One input: sum += weight * input.
class FloatStep : public MatmulStep {
 public:
  FloatStep(const Target& target, const Encoding& weights) : target_(target), weights_(weights) {}

  Shape shape() const override {
    return {.inputs = 1,
            .input_bytes = 4,
            .slots = 1,
            .tile = target_.float_tile,
            // Each sum waits for its last multiply-add, so one row needs several of them in flight.
            .single_vectors = weights_.quantized() ? 1 : std::min(8, kStripRows / target_.lanes),
            .chunk_inputs = std::max(96, weights_.block_size)};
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

// A q8 block of inputs. For each group of weights in it:
//   sum += dot(codes, input codes) * (scale * input scale) + bias * sum of inputs
// The slots are the eight quads of codes, then each group's scale and bias.
class IntegerStep : public MatmulStep {
 public:
  IntegerStep(const Target& target, const Encoding& weights)
      : target_(target),
        weights_(weights),
        groups_(static_cast<int>(ir::kQ8BlockSize) / weights.group_size),
        has_bias_(!DotProduct::CentresCodes(target, weights.bits)) {
    GEMCUT_CHECK(has_bias_ || (weights.zero_point == 128 && !weights.has_offset));
  }

  Shape shape() const override {
    return {.inputs = ir::kQ8BlockSize,
            .input_bytes = Q8Block::kBytes,
            .slots = kQuadsPerRun + 2 * groups_,
            .tile = target_.integer_tile,
            // Two panels at once: two streams draw more from memory than one.
            .single_vectors = std::min(4, 2 * kPanelRows / target_.lanes),
            .chunk_inputs = 256};
  }

  Val Unpack(const BlockReader& block, int step, int slot) const override {
    if (slot < kQuadsPerRun) return block.Codes(step * kQuadsPerRun + slot);
    const int group = step * groups_ + (slot - kQuadsPerRun) / 2;
    return Bitcast(Int(32, target_.lanes), slot % 2 == 0 ? block.Scale(group) : block.Bias(group));
  }

  void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const override {
    const int vectors = static_cast<int>(sums.size() / inputs.size());
    const auto float_slots = [&](int slot) {
      Vals values;
      for (int v = 0; v < vectors; ++v) values.push_back(Bitcast(F32(target_.lanes), slots(slot, v)));
      return values;
    };
    for (int group = 0; group < groups_; ++group) {
      const Vals dots = GroupDots(slots, inputs, vectors, group);
      const Vals scales = float_slots(kQuadsPerRun + 2 * group);
      const Vals biases = float_slots(kQuadsPerRun + 2 * group + 1);
      for (size_t row = 0; row < inputs.size(); ++row) {
        const Val input_scale = Load(F32(), inputs[row] + Q8Block::kScale);
        const Val input_sum =
            Load(F32(), inputs[row] + (groups_ == 1 ? Q8Block::kSum : Q8Block::kHalfSums + 4 * group));
        for (int v = 0; v < vectors; ++v) {
          Val& sum = sums[row * vectors + v];
          const Val dot = Convert(F32(target_.lanes), dots[row * vectors + v]);
          sum = MultiplyAdd(target_, dot, scales[v] * input_scale, sum);
          if (has_bias_) sum = MultiplyAdd(target_, biases[v], input_sum, sum);
        }
      }
    }
  }

 private:
  Vals GroupDots(Slots slots, const Vals& inputs, int vectors, int group) const {
    std::vector<DotProduct> dots(inputs.size() * vectors, DotProduct(target_, weights_.bits));
    const int quads = kQuadsPerRun / groups_;
    for (int quad = group * quads; quad < (group + 1) * quads; ++quad) {
      Vals codes;
      for (int v = 0; v < vectors; ++v) codes.push_back(slots(quad, v));
      for (size_t row = 0; row < inputs.size(); ++row) {
        const Val x = Spread(Int(32, target_.lanes), Load(Int(32), inputs[row] + (Q8Block::kCodes + 4 * quad)));
        for (int v = 0; v < vectors; ++v) dots[row * vectors + v].Add(codes[v], x);
      }
    }
    Vals totals;
    for (DotProduct& dot : dots) totals.push_back(dot.Total());
    return totals;
  }

  const Target& target_;
  const Encoding& weights_;
  int groups_;
  bool has_bias_;
};

}  // namespace

std::unique_ptr<MatmulStep> MatmulStep::For(const Target& target, mlir::Type input, const Encoding& weights) {
  if (ir::IsQuantized(input)) return std::make_unique<IntegerStep>(target, weights);
  return std::make_unique<FloatStep>(target, weights);
}

}  // namespace gemcut::cpu
