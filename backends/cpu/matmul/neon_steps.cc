// For each group of weights in a q8 block of inputs:
//   sum += offset * sum of inputs
//   sum += (dot(numbers, input codes) * scale) * input scale
// and for a block of an i8 row, sum += dot(codes, inputs), in the bits of an i32.
//
// A dot is exact, so `sdot` and `smmla` give the same one, and every sum goes through the same roundings.
#include "backends/cpu/matmul/neon_steps.h"

#include <bit>

#include "backends/cpu/matmul/neon_codes.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Int;

constexpr int kLanes = 4;

// A dot product starts from the bits of this float, whose last place is 1, and stays far below 2^22. A subtraction then
// converts it to f32 exactly, on pipelines that `scvtf` cannot use.
constexpr float kDotBase = 0x1.8p23;

Val AsWords(Val x) { return Bitcast(Int(32, kLanes), x); }
Val AsFloats(Val x) { return Bitcast(F32(kLanes), x); }
Val DotBase() { return kernel::Broadcast(Int(32, kLanes), std::bit_cast<int>(kDotBase)); }

Val Dot(std::string_view instruction, Val sums, Val a, Val b) {
  return kernel::Intrinsic(Cat("llvm.aarch64.neon.", instruction), sums.type(), {sums, AsByteLanes(a), AsByteLanes(b)});
}

// The low or high half of `a`, and then that of `b`.
Val Halves(Val a, Val b, int half) {
  const auto wide = [](Val x) { return Bitcast(Int(64, 2), x); };
  return Bitcast(a.type(), Shuffle(wide(a), wide(b), 2, [&](int i) { return 2 * i + half; }));
}

// The one or two input rows behind a register of sums. With `sdot`, the register has four outputs of one row. With
// `smmla`, it has two outputs of the first row, and then the same two of the second.
class Band {
 public:
  explicit Band(Val row) : first_(row) {}
  Band(Val first, Val second) : first_(first), second_(second) {}

  // The input operand for each of four quads or, for a pair of rows, for each two quads.
  Vals Codes(int first_quad) const {
    const auto load = [&](Val row) { return Load(Int(32, kLanes), row + (Q8Block::kCodes + 4 * first_quad)); };
    const Val codes = load(first_);
    if (is_pair()) return {Halves(codes, load(second_), 0), Halves(codes, load(second_), 1)};
    Vals quads;  // These cost nothing: `sdot` takes the index of a lane.
    for (int quad = 0; quad < kLanes; ++quad) quads.push_back(Shuffle(codes, codes, kLanes, [&](int) { return quad; }));
    return quads;
  }

  Val Multiply(Val dots, Val weights, Val codes) const {
    return is_pair() ? Dot("smmla", dots, codes, weights) : Dot("sdot", dots, weights, codes);
  }

  // The blocks' scales, arranged to match the register of sums.
  Val Scale(const Target& target) { return is_pair() ? Doubled(Factors(target), 0) : Factors(target); }

  // Likewise, the sums of the inputs in a group.
  Val InputSum(const Target& target, int group, int groups) {
    if (!is_pair()) return SumOfInputs(target, first_, group, groups);
    if (groups == 1) return Doubled(Factors(target), 2);
    const auto sum = [&](Val block) { return kernel::Broadcast(F32(1), SumOfInputs(target, block, group, groups)); };
    return Shuffle(sum(first_), sum(second_), kLanes, [](int i) { return i / 2; });
  }

  // In every lane, minus the sum of one row's codes in a group.
  Val NegatedCodeSum(int group, int groups) const {
    const auto load = [&](int at) { return kernel::Broadcast(Int(32, kLanes), Load(Int(32), first_ + at)); };
    if (groups == 1) return load(Q8Block::kCodeSums);
    const Val first_half = load(Q8Block::kHalfCodeSums);
    return group == 0 ? first_half : load(Q8Block::kCodeSums) - first_half;
  }

 private:
  bool is_pair() const { return second_.value() != nullptr; }

  static Val Doubled(Val x, int lane) {
    return Shuffle(x, x, kLanes, [&](int i) { return lane + i / 2; });
  }

  // One row's scale, or a pair's two scales and then its two sums of inputs. They are loaded at their first use.
  Val Factors(const Target& target) {
    if (factors_.value()) return factors_;
    static_assert(Q8Block::kSum == Q8Block::kScale + 4);
    const auto load = [](Val block) { return Load(F32(2), block + Q8Block::kScale); };
    const auto zip = [](int i) { return i % 2 * 2 + i / 2; };
    factors_ = is_pair() ? Pinned(target, Shuffle(load(first_), load(second_), kLanes, zip))
                         : Load(F32(), first_ + Q8Block::kScale);
    return factors_;
  }

  Val first_, second_;
  Val factors_;
};

// The weights of a tile, by column. A column is the outputs of one register of sums.
struct Columns {
  llvm::function_ref<Val(int depth, int column)> codes;  // Depth counts quads, or pairs of them for pairs of rows.
  llvm::function_ref<Val(int group, int column)> scale, offset;
  int surplus = 0;  // See CodeSurplus.
  // If set, these load kDotBase, and -kDotBase times a scale. `smmla` and `fmla` overwrite what they add to, and a load
  // gives each its own copy without taking a vector pipeline.
  llvm::function_ref<Val(int column)> base;
  llvm::function_ref<Val(int group, int column)> bias;
};

// The columns that pass over a group's inputs together.
struct Pass {
  int first, columns;
  bool continues = false;  // Whether their codes are differences from those of the pass before.
};

// Whether the difference of any two numbers fits a signed byte.
bool DifferencesFit(const Encoding& weights) {
  if (weights.table.empty()) return weights.bits < 8;
  const auto [least, most] = std::ranges::minmax(weights.table);
  return most - least <= INT8_MAX;
}

// The slots are the eight quads, and then each group's scale, offset and bias. For `smmla` a vector of outputs is two
// columns, and each of those has a slot for every two quads, and for each float. A last slot has the base.
//
// Where they fit, a tile's vectors after the first hold their codes' differences from the vector before. Adding those
// products to one column's dot gives the next column's, exactly, and saves starting a new dot.
class NeonStep : public MatmulStep {
 public:
  NeonStep(const Target& target, mlir::Type input, const Encoding& weights)
      : target_(target),
        weights_(weights),
        is_i8_(ir::IsI8(input)),
        defers_row_scale_(DefersRowScale(input, weights)),
        band_rows_(target.dot == DotInstruction::kSmmla ? 2 : 1),
        groups_(static_cast<int>(ir::kQ8BlockSize) / weights.group_size),
        has_differences_(!is_i8_ && DifferencesFit(weights)),
        has_base_(!is_i8_ && band_rows_ == 2),
        has_bias_(has_base_ && weights.scale_format == FloatFormat::kF16),
        floats_(is_i8_ ? 0 : 1 + int{weights.has_offset} + int{has_bias_}) {}

  Shape shape() const override {
    return {.inputs = ir::kQ8BlockSize,
            .input_bytes = Q8Block::kBytes,
            .slots = BaseSlot() + int{has_base_},
            .difference_slots = has_differences_ ? kQuadsPerSubblock : 0};
  }
  MatmulSchedule tiling() const override { return target_.schedule.integer_matmul; }

  Val Unpack(const BlockReader& block, int step, int slot) const override {
    if (slot == BaseSlot()) return DotBase();
    const int half = slot % band_rows_;
    if (slot >= kQuadsPerSubblock) {
      const int index = (slot - kQuadsPerSubblock) / band_rows_;
      const Val value = AsWords(GroupFloat(block, step * groups_ + index / floats_, index % floats_));
      return band_rows_ == 1 ? value : Halves(value, value, half);
    }
    const auto quad = [&](int i) {
      return AsWords(SignedCodes(target_, weights_, block, step * kQuadsPerSubblock + i) - ScaledSurplus());
    };
    if (band_rows_ == 1) return quad(slot);
    const Val first = quad(slot - half);
    return Shuffle(first, quad(slot - half + 1), kLanes, [&](int i) { return i % 2 * kLanes + 2 * half + i / 2; });
  }

  void Accumulate(Slots slots, const Vals& inputs, Vals& sums) const override {
    const auto at = [&](int slot, int column) { return slots(slot + column % band_rows_, column / band_rows_); };
    const auto codes = [&](int depth, int column) { return at(depth * band_rows_, column); };
    const auto scale = [&](int group, int column) { return AsFloats(at(FloatSlot(group, 0), column)); };
    const auto offset = [&](int group, int column) { return AsFloats(at(FloatSlot(group, 1), column)); };
    const auto bias = [&](int group, int column) { return AsFloats(at(FloatSlot(group, floats_ - 1), column)); };
    const auto base = [&](int column) { return slots(BaseSlot(), column / band_rows_); };
    Columns weights = {.codes = codes, .scale = scale, .offset = offset};
    if (has_base_) weights.base = base;
    if (has_bias_) weights.bias = bias;

    std::vector<Band> bands;
    for (size_t row = 0; row < inputs.size(); row += band_rows_) {
      bands.push_back(band_rows_ == 1 ? Band(inputs[row]) : Band(inputs[row], inputs[row + 1]));
    }
    Advance(std::move(bands), weights, UnpackedPasses(static_cast<int>(sums.size() / inputs.size())), sums);
  }

  // Rearranging the weights for `smmla` would cost what it saves.
  void AccumulatePacked(std::span<const BlockReader> blocks, int step, const Vals& inputs, Vals& sums) const override {
    const auto codes = [&](int quad, int v) {
      return SignedCodes(target_, weights_, blocks[v], step * kQuadsPerSubblock + quad);
    };
    const auto scale = [&](int group, int v) { return blocks[v].Scale(step * groups_ + group); };
    const auto offset = [&](int group, int v) { return blocks[v].Offset(step * groups_ + group); };
    Advance({inputs.begin(), inputs.end()},
            {.codes = codes, .scale = scale, .offset = offset, .surplus = ScaledSurplus()},
            {{.first = 0, .columns = static_cast<int>(blocks.size())}}, sums);
  }

  Vals Arrange(Vals sums, int rows) const override {
    if (band_rows_ == 1) return sums;
    const int vectors = static_cast<int>(sums.size()) / rows;
    Vals paired;
    for (int row = 0; row < rows; row += 2) {
      for (int column = 0; column < 2 * vectors; ++column) {
        const int v = column / 2;
        paired.push_back(Halves(sums[row * vectors + v], sums[(row + 1) * vectors + v], column % 2));
      }
    }
    return paired;
  }

  Vals Restore(Vals paired, int rows) const override {
    if (band_rows_ == 1) return paired;
    const int vectors = static_cast<int>(std::ssize(paired) / rows);
    Vals sums;
    for (int row = 0; row < rows; ++row) {
      for (int v = 0; v < vectors; ++v) {
        const int low = 2 * (row / 2 * vectors + v);
        sums.push_back(Halves(paired[low], paired[low + 1], row % 2));
      }
    }
    return sums;
  }

  void Finish(Val input, int64_t steps, Val sums) const override {
    if (is_i8_) FinishI8Sums(target_, CodeSurplus(weights_), input, steps, sums);
    if (defers_row_scale_) ApplyRowScale(target_, input, sums);
  }

 private:
  int FloatSlot(int group, int index) const { return kQuadsPerSubblock + (group * floats_ + index) * band_rows_; }
  int BaseSlot() const { return FloatSlot(groups_, 0); }

  Val GroupFloat(const BlockReader& block, int group, int index) const {
    if (index == 0) return block.Scale(group);
    return index == 1 && weights_.has_offset ? block.Offset(group) : block.Scale(group) * -kDotBase;
  }

  // A tile for `smmla` has registers for only one column's dots. Differences need the same half of each vector in turn.
  std::vector<Pass> UnpackedPasses(int vectors) const {
    if (band_rows_ == 1 && !has_differences_) return {{.first = 0, .columns = vectors}};
    std::vector<Pass> passes;
    for (int half = 0; half < band_rows_; ++half) {
      for (int v = 0; v < vectors; ++v) {
        passes.push_back({.first = v * band_rows_ + half, .columns = 1, .continues = has_differences_ && v > 0});
      }
    }
    return passes;
  }

  // The sums of i8 rows have their surplus subtracted once, in Finish.
  int ScaledSurplus() const { return is_i8_ ? 0 : CodeSurplus(weights_); }

  // `sums` is [band][column].
  void Advance(std::vector<Band> bands, const Columns& weights, const std::vector<Pass>& passes, Vals& sums) const {
    for (int group = 0; group < groups_; ++group) {
      if (weights_.has_offset) AddGroupOffsets(bands, weights, group, sums);
      AddProducts(bands, weights, passes, group, sums);
    }
  }

  // Keeps the group's inputs in registers, and passes the columns over them.
  void AddProducts(std::span<Band> bands, const Columns& weights, std::span<const Pass> passes, int group,
                   Vals& sums) const {
    const int quads = kQuadsPerSubblock / groups_;
    std::vector<Vals> codes(bands.size());
    Vals starts;
    Vals input_scales;
    for (const auto [band, its_codes] : llvm::zip(bands, codes)) {
      for (int quad = 0; quad < quads; quad += kLanes) llvm::append_range(its_codes, band.Codes(group * quads + quad));
      starts.push_back(weights.surplus == 0 ? DotBase()
                                            : DotBase() + band.NegatedCodeSum(group, groups_) * weights.surplus);
      if (!is_i8_ && !defers_row_scale_) input_scales.push_back(band.Scale(target_));
    }
    const int depths = static_cast<int>(codes[0].size());
    const size_t columns = sums.size() / bands.size();
    Vals dots;  // [band][column of the pass]
    for (const Pass& pass : passes) {
      const auto each = [&](llvm::function_ref<Val(int column)> operand,
                            llvm::function_ref<void(size_t band, int column, Val operand, Val& dot, Val& sum)> body) {
        for (int i = 0; i < pass.columns; ++i) {
          const int column = pass.first + i;
          const Val value = operand(column);
          for (size_t band = 0; band < bands.size(); ++band) {
            body(band, column, value, dots[band * pass.columns + i], sums[band * columns + column]);
          }
        }
      };
      if (!pass.continues) dots.assign(bands.size() * pass.columns, Val());
      // The loop counts down, so that the last of the quads that share a word can be unpacked in place.
      for (int depth = depths - 1; depth >= 0; --depth) {
        each([&](int column) { return weights.codes(group * depths + depth, column); },
             [&](size_t band, int column, Val operand, Val& dot, Val& sum) {
               if (is_i8_) dot = AsWords(sum);
               if (!dot.value()) dot = weights.base ? weights.base(column) : starts[band];
               dot = Pinned(target_, bands[band].Multiply(dot, operand, codes[band][depth]));
               if (is_i8_) sum = AsFloats(dot);
             });
      }
      if (is_i8_) continue;
      each([&](int column) { return weights.scale(group, column); },
           [&](size_t band, int column, Val scale, Val& dot, Val& sum) {
             if (defers_row_scale_) {
               sum = Pinned(target_, FusedMultiplyAdd(AsFloats(dot) - kDotBase, scale, sum));
               return;
             }
             const Val product = weights.bias ? FusedMultiplyAdd(AsFloats(dot), scale, weights.bias(group, column))
                                              : (AsFloats(dot) - kDotBase) * scale;
             sum = Pinned(target_, FusedMultiplyAdd(product, input_scales[band], sum));
           });
    }
  }

  void AddGroupOffsets(std::span<Band> bands, const Columns& weights, int group, Vals& sums) const {
    const auto input_sums =
        llvm::map_to_vector(bands, [&](Band& band) { return band.InputSum(target_, group, groups_); });
    const int columns = static_cast<int>(sums.size() / bands.size());
    for (int column = 0; column < columns; ++column) {
      const Val offset = weights.offset(group, column);
      for (size_t band = 0; band < bands.size(); ++band) {
        Val& sum = sums[band * columns + column];
        sum = Pinned(target_, FusedMultiplyAdd(offset, input_sums[band], sum));
      }
    }
  }

  const Target& target_;
  const Encoding& weights_;
  bool is_i8_;
  bool defers_row_scale_;
  int band_rows_;  // The rows in a band, which is also the columns in a vector of unpacked outputs.
  int groups_;
  bool has_differences_;
  bool has_base_;
  // An f16 times a group scale has at most 19 significant bits, and is small, so its bias is exact. Then
  // fma(dot + kDotBase, scale, bias) rounds as dot * scale does.
  bool has_bias_;
  int floats_;  // The floats of a group: its scale, and any offset and bias.
};

}  // namespace

std::unique_ptr<MatmulStep> NeonStepFor(const Target& target, mlir::Type input, const Encoding& weights) {
  return std::make_unique<NeonStep>(target, input, weights);
}

}  // namespace gemcut::cpu
