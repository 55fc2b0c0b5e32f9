// The mixture-of-experts matmul. A work item takes one expert and a few strips of its outputs. It lists the rows that
// chose the expert and multiplies them together, so an expert's weights are read once for all its rows, and not at all
// if it has none.
//
// A slot is one choice of one row. While a step has fewer slots than there are experts, items are numbered by slot,
// and the first slot to name an expert does the work of all that do. Otherwise they are numbered by expert.
//
// Matrices of less than a strip, such as a LoRA adapter's A, have no outputs to share out, so their items share the
// rows.
#include "backends/cpu/matmul/kernels.h"
#include "backends/cpu/matmul/strips.h"
#include "backends/cpu/panels/layout.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::Fold;
using kernel::For;
using kernel::Int;

constexpr int64_t kSlotsPerList = 4096;
constexpr int64_t kRowShares = 8;

// The outputs of a strip that are worth computing.
int StripWidth(ir::LinearOp linear) {
  int64_t widest = 0;
  for (const mlir::Type output : linear.getResultTypes()) widest = std::max(widest, ir::LastAxis(output));
  return widest <= kStripRows / 2 ? static_cast<int>(RoundUp(widest, kPanelRows)) : kStripRows;
}

class ExpertEmitter {
 public:
  explicit ExpertEmitter(Frame& frame)
      : frame_(frame),
        linear_(mlir::cast<ir::LinearOp>(frame.graph().front())),
        experts_(linear_.getFirstMatrixType().getExperts()),
        chosen_(ir::LastAxis(linear_.getChoices().getType())),
        strips_per_item_(
            CeilDiv(frame.schedule().expert_item_weights, kStripRows * ir::LastAxis(linear_.getInput().getType()))),
        width_(StripWidth(linear_)),
        row_shares_(width_ < kStripRows ? kRowShares : 1),
        items_per_expert_(CeilDiv(StripCount(linear_), strips_per_item_) * row_shares_) {}

  Grid grid() const {
    return {
        .rows_per_item = 1, .items_per_block = chosen_ * items_per_expert_, .max_items = experts_ * items_per_expert_};
  }

  void Emit() {
    const Val slots = frame_.rows() * chosen_;
    const Val index = frame_.item() / items_per_expert_;
    const Val by_slot = slots < experts_;
    const Val expert = Select(by_slot, ChoiceAt(index), index);
    const Val earlier = Fold("slot", 0, Select(by_slot, index, 0), 1, {0},
                             [&](Val slot, Vals count) { return Vals{count[0] + CountIf(slot, expert)}; })[0];
    For("first_slot", 0, Select(earlier > 0, 0, slots), kSlotsPerList,
        [&](Val first) { EmitList(expert, first, Min(first + kSlotsPerList, slots)); });
  }

 private:
  Val ChoiceAt(Val slot) const { return LoadIndex(frame_.Argument(linear_.getChoices()) + slot * 4); }
  Val CountIf(Val slot, Val expert) const { return ZeroExtend(Int(64), Equal(ChoiceAt(slot), expert)); }

  void EmitList(Val expert, Val first_slot, Val end_slot) {
    const Val slots = frame_.Allocate("slots", kSlotsPerList * 8);
    const Val inputs = frame_.Allocate("inputs", kSlotsPerList * 8);
    const Val count = Fold("slot", first_slot, end_slot, 1, {0}, [&](Val slot, Vals listed) {
      Store(slots + listed[0] * 8, slot);  // Branchless: the next store overwrites it unless it counts.
      return Vals{listed[0] + CountIf(slot, expert)};
    })[0];
    const mlir::RankedTensorType input = linear_.getInput().getType();
    For("listed", 0, count * 8, 8, [&](Val at) {
      const Val slot = Load(Int(64), slots + at);
      Store(inputs + at, (input.getRank() == 3 ? slot : slot / chosen_) * SpanBytes(input, ir::LastAxis(input)));
    });

    const int64_t grain = frame_.schedule().row_grain;
    const Val each = (count + (row_shares_ * grain - 1)) / (row_shares_ * grain) * grain;
    const Val begin = frame_.item() % row_shares_ * each, end = Min(begin + each, count);
    const Val first_strip = frame_.item() % items_per_expert_ / row_shares_ * strips_per_item_;
    For("strip", first_strip, Min(first_strip + strips_per_item_, StripCount(linear_)), 1, [&](Val strip) {
      For("first_row", begin, end, frame_.schedule().block_rows, [&](Val first) {
        EmitStrip(frame_, linear_, strip,
                  {.count = Min(end - first, frame_.schedule().block_rows),
                   .expert = expert,
                   .slots = slots + first * 8,
                   .inputs = inputs + first * 8},
                  {.first = 0, .width = width_});
      });
    });
  }

  Frame& frame_;
  mutable ir::LinearOp linear_;  // MLIR's getters are not const.
  int64_t experts_;
  int64_t chosen_;
  int64_t strips_per_item_;
  int width_;
  int64_t row_shares_;
  int64_t items_per_expert_;
};

}  // namespace

Grid EmitExpertKernel(Frame& frame) {
  ExpertEmitter emitter(frame);
  emitter.Emit();
  return emitter.grid();
}

}  // namespace gemcut::cpu
