#include "backends/gpu/attention/attention.h"

#include <limits>

#include "backends/gpu/formats/activations.h"
#include "backends/gpu/simt/teams.h"
#include "backends/kernel/math.h"

namespace gemcut::gpu {
namespace {

// So far below where the running maximum starts that its weight is always 0.
constexpr double kUnseenScore = std::numeric_limits<float>::lowest();
constexpr int kLargestTeam = 8;  // Which every subgroup can combine by shuffles alone.

// Reading a key takes about as long as multiplying it by this many queries.
constexpr int kQueriesPerRead = 16;

}  // namespace

QueryTile::QueryTile(Frame& frame, const AttentionSchedule& schedule, Val head_group)
    : frame_(frame),
      schedule_(schedule),
      first_row_(frame.block() * schedule.rows),
      first_head_(head_group * schedule.heads) {}

Val QueryTile::RowOf(Val slot) const {
  if (schedule_.rows == 1) return first_row_;
  const Val row = first_row_ + Clamped(slot) / schedule_.heads;
  return Min(row, frame_.rows() - 1);
}

Softmax Softmax::Start() { return {Float(kUnseenScore / 2), Float(0)}; }

// An item is [group of heads][block of columns][part].
Attention::Attention(Frame& frame, const AttentionSchedule& schedule)
    : frame_(frame),
      op_(&frame.graph().front()),
      shape_(op_),
      schedule_(schedule),
      format_(frame, op_->getOperand(1)),
      sequences_(frame.Argument(op_->getOperand(3))),
      parts_(may_split() ? frame.splits() : I32(shape_.parts)),
      part_(frame.item() % parts_),
      first_quad_(frame.item() / parts_ % column_blocks() * schedule.quads),
      queries_(frame, schedule, frame.item() / parts_ / column_blocks()),
      team_(std::min(kLargestTeam, frame.threads() / schedule.slots)),
      own_slot_(Min(frame.thread() / team_, schedule.slots - 1)) {}

Val Attention::FirstPage(const VisibleKeys& keys) const {
  const Val page = keys.first / kPageTokens;
  const Val past = page % parts_;
  return page + (part_ + parts_ - past) % parts_;
}

// The rows of a sequence are consecutive, and see later and later keys. Each segment is taken at its last row.
void Attention::ForEachSegment(llvm::function_ref<void(const Segment&)> body) const {
  const Val first_row = queries_.first_row();
  const auto visit = [&](Val from, Val to) {
    Segment segment = {sequences_.Word(to), (from - first_row) * schedule_.heads,
                       (to + 1 - first_row) * schedule_.heads, VisibleKeys::Of(frame_, op_, from),
                       VisibleKeys::Of(frame_, op_, to)};
    std::swap(segment.by_any.last, segment.by_all.last);
    if (!may_split() && shape_.parts == 1) return body(segment);
    const Val first_page = FirstPage(segment.by_any);
    If(
        first_page <= segment.by_any.last / kPageTokens, [&] { body(segment); },
        [&] { StoreSoftmax(segment, Softmax::Start()); });
  };
  if (schedule_.rows == 1) return visit(first_row, first_row);
  const Val last_row = queries_.RowOf(I32(schedule_.slots));
  const Val first_sequence = sequences_.Word(first_row);
  const Val is_one_sequence = Equal(first_sequence, sequences_.Word(last_row));
  FoldOne(Select(is_one_sequence, last_row, first_row), last_row + 1, 1, first_row, [&](Val row, Val from) {
    const Val sequence = sequences_.Word(row);
    const Val differs = (sequences_.Word(Min(row + 1, last_row)) ^ sequence) > 0;
    const Val ends_segment = differs | Equal(row, last_row);
    If(ends_segment, [&] { visit(from, row); });
    return Select(ends_segment, row + 1, from);
  });
}

Vals Attention::ForEachPage(const Segment& segment, const Vals& initial,
                            llvm::function_ref<Vals(const Page&, Vals)> body) const {
  const Val first_page = FirstPage(segment.by_any);
  return Fold(first_page, segment.by_any.last / kPageTokens + 1, parts_, initial, [&](Val number, const Vals& state) {
    Page page = {.head = format_.Head(segment.sequence, number, queries_.first_head() / shape_.group),
                 .first_key = number * kPageTokens};
    page.first_slot = Max(segment.by_any.first - page.first_key, 0);
    page.end_slot = Min(segment.by_any.last - page.first_key + 1, kPageTokens);
    const Val starts_visible = segment.by_all.Has(page.first_key);
    page.is_whole = starts_visible & segment.by_all.Has(page.first_key + (kPageTokens - 1));
    return body(page, state);
  });
}

void Attention::IfInTeam(llvm::function_ref<void()> body) const {
  const int threads = schedule_.slots * team_;
  threads == frame_.threads() ? body() : If(frame_.thread() < threads, body);
}

void Attention::IfFirstInTeam(llvm::function_ref<void()> body) const {
  If(Equal(frame_.thread(), own_slot_ * team_), body);
}

Val Attention::Weights::IsUnseen(int key) const { return Equal(scores[key], kUnseenScore); }

Attention::Weights Attention::Weigh(const Page& page, const Vals& dots, Softmax& softmax) const {
  Vals scores;
  for (const Val dot : dots) {
    Val& score = scores.emplace_back(dot * op_->getAttrOfType<mlir::FloatAttr>("scale").getValueAsDouble());
    if (const auto cap = op_->getAttrOfType<mlir::FloatAttr>("cap"))
      score = Tanh(score / cap.getValueAsDouble()) * cap.getValueAsDouble();
  }
  const auto masked = [&] {
    const Val first_key = page.first_key + first_own_key();
    const VisibleKeys visible = VisibleKeys::Of(frame_, op_, queries_.RowOf(own_slot_));
    Vals seen = scores;
    for (int i = 0; i < std::ssize(seen); ++i) seen[i] = Select(visible.Has(first_key + i), seen[i], kUnseenScore);
    return seen;
  };
  Weights weights = {.scores = Either(page.is_whole, [&] { return scores; }, masked)};
  Val top = softmax.running_max;
  for (const Val score : weights.scores) top = Max(top, score);
  top = Combine(frame_, top, kernel::Max, team_);
  weights.rescale = RelativeExp(softmax.running_max, top);
  softmax = {top, softmax.denominator * weights.rescale};
  for (const Val score : weights.scores)
    softmax.denominator = softmax.denominator + weights.values.emplace_back(RelativeExp(score, top));
  return weights;
}

Val Attention::ResultLine(Val slot) const {
  const Val start = (queries_.RowOf(slot) * parts_ + part_) * shape_.heads;
  return start + queries_.HeadOf(slot);
}

void Attention::StoreSoftmax(const Segment& segment, const Softmax& softmax) const {
  const Memory memory = may_split() ? SplitSoftmaxes(frame_, shape_) : frame_.Result(1);
  const Val is_real = segment.Has(own_slot_);
  If(is_real & Equal(first_quad_, 0),
     [&] { IfFirstInTeam([&] { memory.Store(ResultLine(own_slot_), {softmax.running_max, softmax.denominator}); }); });
}

void Attention::FinishSoftmax(const Segment& segment, const Softmax& softmax, Val scale, const Memory& factors) const {
  const Val denominator = Combine(frame_, softmax.denominator, Plus, team_);
  const Val factor = Select(Equal(parts_, 1), scale / denominator, scale);
  IfFirstInTeam([&] { factors.Store(own_slot_, {factor}); });
  if (may_split() || shape_.parts > 1)
    If(parts_ > 1, [&] { StoreSoftmax(segment, {softmax.running_max, denominator}); });
  frame_.Barrier();
}

void Attention::StoreQuads(const Segment& segment, Val slot, Val first_quad, llvm::ArrayRef<Val> sums,
                           Val is_own) const {
  const Val is_real = is_own & segment.Has(slot);
  const Val line = ResultLine(slot);
  const auto store = [&](const Memory& memory) {
    const Activations output(frame_, memory, op_->getResult(0).getType());
    for (int i = 0; i < std::ssize(sums) / 4; ++i)
      output.StoreQuad(line, first_quad + i, sums.slice(4 * i, 4), is_real);
  };
  if (!may_split()) return store(frame_.Result(0));
  If(Equal(parts_, 1), [&] { store(frame_.Result(0)); }, [&] { store(SplitValueSums(frame_, shape_)); });
}

Launch Attention::PlanLaunch() const {
  const int64_t products = 4 * (shape_.quads + std::min<int64_t>(shape_.quads, schedule_.quads));
  return {.rows_per_item = schedule_.rows,
          .items = shape_.heads / schedule_.heads * column_blocks() * shape_.parts,
          .work_per_key = CeilDiv(std::max(schedule_.slots, kQueriesPerRead) * products, shape_.parts)};
}

Memory SplitValueSums(Frame& frame, const AttentionShape& shape) {
  return frame.ScratchBuffer(Scratch::kPartialSums, {.words_per_block = shape.heads * shape.cache.getHeadDim()});
}

Memory SplitSoftmaxes(Frame& frame, const AttentionShape& shape) {
  return frame.ScratchBuffer(Scratch::kPartialWeights, {.words_per_block = 2 * shape.heads});
}

}  // namespace gemcut::gpu
