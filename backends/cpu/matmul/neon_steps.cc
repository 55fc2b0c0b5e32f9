// For each group of weights in a q8 block of inputs:
//   sum += dot(numbers, input codes) * (scale * input scale) + offset * sum of inputs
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
constexpr int kRegisterBytes = 16;

// A dot product starts from the bits of this float, whose last place is 1, and stays far below 2^22. A subtraction then
// converts it to f32 exactly, on pipelines that `scvtf` cannot use.
constexpr float kDotBase = 0x1.8p23;

Val AsWords(Val x) { return Bitcast(Int(32, kLanes), x); }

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

  // A float that `of_row` reads from each row's q8 block, arranged to match the register of sums.
  Val Float(llvm::function_ref<Val(Val block)> of_row) const {
    if (!is_pair()) return of_row(first_);
    const Val first = kernel::Broadcast(F32(1), of_row(first_));
    return Shuffle(first, kernel::Broadcast(F32(1), of_row(second_)), kLanes, [](int i) { return i / 2; });
  }

  // In every lane, the sum of some of one row's codes times `factor`.
  Val SumOfCodes(int first_quad, int quads, int factor) const {
    Val sum = kernel::Broadcast(Int(32, kLanes), 0);
    for (int quad = first_quad; quad < first_quad + quads; quad += kLanes) {
      const Val codes = Load(Int(32, kLanes), first_ + (Q8Block::kCodes + 4 * quad));
      sum = Dot("sdot", sum, codes, kernel::Broadcast(Int(8, kRegisterBytes), factor));
    }
    for (int i = 0; i < 2; ++i) sum = kernel::Intrinsic("llvm.aarch64.neon.addp", sum.type(), {sum, sum});
    return sum;
  }

 private:
  bool is_pair() const { return second_.value() != nullptr; }

  Val first_, second_;
};

// The weights of a tile, by column. A column is the outputs of one register of sums.
struct Columns {
  llvm::function_ref<Val(int depth, int column)> codes;  // Depth counts quads, or pairs of them for pairs of rows.
  llvm::function_ref<Val(int group, int column)> scale, offset;
  int surplus = 0;  // See CodeSurplus.
};

// The slots are the eight quads, and then each group's scale and offset. For `smmla` a vector of outputs is two
// columns, and each of those has a slot for every two quads, and for each scale and offset.
class NeonStep : public MatmulStep {
 public:
  NeonStep(const Target& target, const Encoding& weights, bool is_i8)
      : target_(target),
        weights_(weights),
        is_i8_(is_i8),
        band_rows_(target.dot == DotInstruction::kSmmla ? 2 : 1),
        groups_(static_cast<int>(ir::kQ8BlockSize) / weights.group_size),
        floats_(is_i8 ? 0 : 1 + int{weights.has_offset}) {}

  Shape shape() const override { return {ir::kQ8BlockSize, Q8Block::kBytes, FloatSlot(groups_, 0)}; }
  MatmulSchedule tiling() const override { return target_.schedule.integer_matmul; }

  Val Unpack(const BlockReader& block, int step, int slot) const override {
    const int half = slot % band_rows_;
    if (slot >= kQuadsPerSubblock) {
      const int index = (slot - kQuadsPerSubblock) / band_rows_;
      const int group = step * groups_ + index / floats_;
      const Val value = AsWords(index % floats_ == 0 ? block.Scale(group) : block.Offset(group));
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
    const auto scale = [&](int group, int column) { return Bitcast(F32(kLanes), at(FloatSlot(group, 0), column)); };
    const auto offset = [&](int group, int column) { return Bitcast(F32(kLanes), at(FloatSlot(group, 1), column)); };
    std::vector<Band> bands;
    for (size_t row = 0; row < inputs.size(); row += band_rows_) {
      bands.push_back(band_rows_ == 1 ? Band(inputs[row]) : Band(inputs[row], inputs[row + 1]));
    }
    Advance(bands, {codes, scale, offset}, sums);
  }

  // Rearranging the weights for `smmla` would cost what it saves.
  void AccumulatePacked(std::span<const BlockReader> blocks, int step, const Vals& inputs, Vals& sums) const override {
    const auto codes = [&](int quad, int v) {
      return SignedCodes(target_, weights_, blocks[v], step * kQuadsPerSubblock + quad);
    };
    const auto scale = [&](int group, int v) { return blocks[v].Scale(step * groups_ + group); };
    const auto offset = [&](int group, int v) { return blocks[v].Offset(step * groups_ + group); };
    Advance({inputs.begin(), inputs.end()}, {codes, scale, offset, ScaledSurplus()}, sums);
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
  }

 private:
  int FloatSlot(int group, int index) const { return kQuadsPerSubblock + (group * floats_ + index) * band_rows_; }

  // The sums of i8 rows have their surplus subtracted once, in Finish.
  int ScaledSurplus() const { return is_i8_ ? 0 : CodeSurplus(weights_); }

  // `sums` is [band][column].
  void Advance(const std::vector<Band>& bands, const Columns& weights, Vals& sums) const {
    for (int group = 0; group < groups_; ++group) {
      AddProducts(bands, weights, group, sums);
      if (weights_.has_offset) AddGroupOffsets(bands, weights, group, sums);
    }
  }

  // Keeps the group's inputs in registers, and passes all the columns over them at once.
  void AddProducts(const std::vector<Band>& bands, const Columns& weights, int group, Vals& sums) const {
    const int quads = kQuadsPerSubblock / groups_;
    std::vector<Vals> codes(bands.size());
    const Val base = kernel::Broadcast(Int(32, kLanes), std::bit_cast<int>(kDotBase));
    Vals starts;
    Vals input_scales;
    for (const auto [band, its_codes] : llvm::zip(bands, codes)) {
      for (int quad = 0; quad < quads; quad += kLanes) llvm::append_range(its_codes, band.Codes(group * quads + quad));
      starts.push_back(weights.surplus == 0 ? base : base + band.SumOfCodes(group * quads, quads, -weights.surplus));
      input_scales.push_back(band.Float([](Val block) { return Load(F32(), block + Q8Block::kScale); }));
    }
    const int depths = static_cast<int>(codes[0].size());
    const int columns = static_cast<int>(sums.size() / bands.size());
    const auto each = [&](llvm::function_ref<Val(int column)> operand,
                          llvm::function_ref<void(size_t band, size_t sum, Val operand)> body) {
      for (int column = 0; column < columns; ++column) {
        const Val value = operand(column);
        for (size_t band = 0; band < bands.size(); ++band) body(band, band * columns + column, value);
      }
    };
    Vals dots(sums.size());
    // The loop counts down, so that the last of the quads that share a word can be unpacked in place.
    for (int depth = depths - 1; depth >= 0; --depth) {
      each([&](int column) { return weights.codes(group * depths + depth, column); },
           [&](size_t band, size_t i, Val operand) {
             if (!dots[i].value()) dots[i] = is_i8_ ? AsWords(sums[i]) : starts[band];
             dots[i] = Pinned(target_, bands[band].Multiply(dots[i], operand, codes[band][depth]));
             if (is_i8_) sums[i] = Bitcast(F32(kLanes), dots[i]);
           });
    }
    if (is_i8_) return;
    each([&](int column) { return weights.scale(group, column); },
         [&](size_t band, size_t i, Val scale) {
           const Val dot = Bitcast(F32(kLanes), dots[i]) - kDotBase;
           sums[i] = Pinned(target_, FusedMultiplyAdd(dot, scale * input_scales[band], sums[i]));
         });
  }

  void AddGroupOffsets(const std::vector<Band>& bands, const Columns& weights, int group, Vals& sums) const {
    const auto sum_of = [&](Val block) { return SumOfInputs(target_, block, group, groups_); };
    const auto input_sums = llvm::map_to_vector(bands, [&](const Band& band) { return band.Float(sum_of); });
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
  int band_rows_;  // The rows in a band, which is also the columns in a vector of unpacked outputs.
  int groups_;
  int floats_;  // The floats of a group: its scale and any offset.
};

}  // namespace

std::unique_ptr<MatmulStep> NeonStepFor(const Target& target, mlir::Type input, const Encoding& weights) {
  return std::make_unique<NeonStep>(target, weights, ir::IsI8(input));
}

}  // namespace gemcut::cpu
