#include "backends/gpu/attention/attention.h"

#include <limits>

#include "backends/gpu/formats/activations.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/kernel/math.h"

namespace gemcut::gpu {
namespace {

// The score of a masked key. It is so far below kInitialMaxScore that its probability is always 0.
constexpr double kUnseenScore = std::numeric_limits<float>::lowest();
constexpr int kMaxClusterSize = 8;  // Every subgroup can reduce this many threads by shuffles alone.

// Reading a key takes about as long as multiplying it by this many queries.
constexpr int kQueriesPerRead = 16;

}  // namespace

QueryTile::QueryTile(Frame& frame, const AttentionShape& shape, const AttentionSchedule& schedule, Val head_group)
    : frame_(frame),
      schedule_(schedule),
      all_heads_(shape.heads),
      first_row_(frame.block() * schedule.rows),
      first_head_(head_group * schedule.heads) {}

Val QueryTile::RowOf(Val slot) const {
  if (schedule_.rows == 1) return first_row_;
  const Val row = first_row_ + Clamped(slot) / schedule_.heads;
  return Min(row, frame_.rows() - 1);
}

// A work item's index is [group of heads][block of columns][split].
Attention::Attention(Frame& frame, const AttentionSchedule& schedule)
    : frame_(frame),
      op_(mlir::cast<ir::FlashAttentionOpInterface>(frame.graph().front())),
      shape_(op_),
      schedule_(schedule),
      format_(frame, op_.getCache()),
      sequences_(frame.Argument(op_.getSequences())),
      splits_(may_split() ? frame.splits() : I32(shape_.splits)),
      split_(frame.item() % splits_),
      first_quad_(frame.item() / splits_ % column_blocks() * schedule.quads),
      queries_(frame, shape_, schedule, frame.item() / splits_ / column_blocks()),
      cluster_size_(std::min(kMaxClusterSize, frame.threads() / schedule.slots)),
      own_slot_(Min(frame.thread() / cluster_size_, schedule.slots - 1)) {}

Val Attention::FirstPage(const VisibleKeys& keys) const {
  const Val page = keys.first / kPageTokens;
  const Val past = page % splits_;
  return page + (split_ + splits_ - past) % splits_;
}

// The rows of a sequence are consecutive, and their visible keys only move forward. So a segment's first and last rows
// bound the keys of all its rows. Each segment is visited when the loop reaches its last row.
void Attention::ForEachSegment(llvm::function_ref<void(const Segment&)> body) const {
  const Val first_row = queries_.first_row();
  const auto visit = [&](Val from, Val to) {
    const Val sequence = sequences_.Word(to);
    const Val first_slot = (from - first_row) * schedule_.heads;
    const Val end_slot = (to + 1 - first_row) * schedule_.heads;
    const VisibleKeys earliest = KeysOfRow(frame_, op_, from);
    const VisibleKeys latest = KeysOfRow(frame_, op_, to);
    const Segment segment = {.sequence = sequence,
                             .first_slot = first_slot,
                             .end_slot = end_slot,
                             .by_any = {earliest.first, latest.last},
                             .by_all = {latest.first, earliest.last}};
    if (!may_split() && shape_.splits == 1) return body(segment);
    const Val first_page = FirstPage(segment.by_any);
    If(
        first_page <= segment.by_any.last / kPageTokens, [&] { body(segment); },
        [&] { StoreSoftmax(segment, Softmax::Start()); });
  };
  if (schedule_.rows == 1) return visit(first_row, first_row);
  const Val last_row = queries_.RowOf(I32(schedule_.slots));
  const Val first_sequence = sequences_.Word(first_row);
  const Val is_one_sequence = Equal(first_sequence, sequences_.Word(last_row));
  FoldOne("row", Select(is_one_sequence, last_row, first_row), last_row + 1, 1, first_row, [&](Val row, Val from) {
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
  return Fold("page", first_page, segment.by_any.last / kPageTokens + 1, splits_, initial,
              [&](Val number, const Vals& state) {
                Page page = {.head = format_.Head(segment.sequence, number, queries_.first_head() / shape_.group),
                             .first_key = number * kPageTokens};
                page.first_slot = Max(segment.by_any.first - page.first_key, 0);
                page.end_slot = Min(segment.by_any.last - page.first_key + 1, kPageTokens);
                const Val starts_visible = segment.by_all.Has(page.first_key);
                page.is_unmasked = starts_visible & segment.by_all.Has(page.first_key + (kPageTokens - 1));
                return body(page, state);
              });
}

void Attention::IfInCluster(llvm::function_ref<void()> body) const {
  const int threads = schedule_.slots * cluster_size_;
  threads == frame_.threads() ? body() : If(frame_.thread() < threads, body);
}

void Attention::IfFirstInCluster(llvm::function_ref<void()> body) const {
  If(Equal(frame_.thread(), own_slot_ * cluster_size_), body);
}

Val Attention::Probabilities::IsUnseen(int key) const { return Equal(scores[key], kUnseenScore); }

Attention::Probabilities Attention::UpdateSoftmax(const Page& page, const Vals& dots, Softmax& softmax) const {
  Vals scores;
  for (const Val dot : dots) {
    Val& score = scores.emplace_back(dot * op_.scale());
    if (op_.cap() != 0) score = Tanh(score / op_.cap()) * op_.cap();
  }
  const auto masked = [&] {
    const Val first_key = page.first_key + first_own_key();
    const VisibleKeys visible = KeysOfRow(frame_, op_, queries_.RowOf(own_slot_));
    Vals seen = scores;
    for (int i = 0; i < std::ssize(seen); ++i) seen[i] = Select(visible.Has(first_key + i), seen[i], kUnseenScore);
    return seen;
  };
  Probabilities probabilities = {.scores = IfElse(page.is_unmasked, [&] { return scores; }, masked)};
  Val new_max = softmax.running_max;
  for (const Val score : probabilities.scores) new_max = Max(new_max, score);
  new_max = ClusterReduce(frame_, new_max, kernel::Max, cluster_size_);
  probabilities.rescale = RelativeExp(softmax.running_max, new_max);
  softmax = {new_max, softmax.denominator * probabilities.rescale};
  for (const Val score : probabilities.scores)
    softmax.denominator = softmax.denominator + probabilities.values.emplace_back(RelativeExp(score, new_max));
  return probabilities;
}

Val Attention::ResultHeadRow(Val slot) const {
  const Val start = (queries_.RowOf(slot) * splits_ + split_) * shape_.heads;
  return start + queries_.HeadOf(slot);
}

void Attention::StoreSoftmax(const Segment& segment, const Softmax& softmax) const {
  const Memory memory = may_split() ? SplitSoftmaxes(frame_, shape_) : frame_.Result(1);
  const Val in_bounds = segment.Has(own_slot_);
  If(in_bounds & Equal(first_quad_, 0), [&] {
    IfFirstInCluster([&] { memory.Store(ResultHeadRow(own_slot_), {softmax.running_max, softmax.denominator}); });
  });
}

void Attention::FinishSoftmax(const Segment& segment, const Softmax& softmax, Val scale, const Memory& factors) const {
  const Val denominator = ClusterReduce(frame_, softmax.denominator, Plus, cluster_size_);
  const Val factor = Select(Equal(splits_, 1), scale / denominator, scale);
  IfFirstInCluster([&] { factors.Store(own_slot_, {factor}); });
  if (may_split() || shape_.splits > 1)
    If(splits_ > 1, [&] { StoreSoftmax(segment, {softmax.running_max, denominator}); });
  frame_.Barrier();
}

void Attention::StoreQuads(const Segment& segment, Val slot, Val first_quad, llvm::ArrayRef<Val> sums,
                           Val is_own) const {
  const Val in_bounds = is_own & segment.Has(slot);
  const Val head_row = ResultHeadRow(slot);
  const auto store = [&](const Memory& memory) {
    const Activations output(frame_, memory, op_->getResult(0).getType());
    for (int i = 0; i < std::ssize(sums) / 4; ++i)
      output.StoreQuad(head_row, first_quad + i, sums.slice(4 * i, 4), in_bounds);
  };
  if (!may_split()) return store(frame_.Result(0));
  If(Equal(splits_, 1), [&] { store(frame_.Result(0)); }, [&] { store(SplitAccumulators(frame_, shape_)); });
}

Launch Attention::PlanLaunch() const {
  const int64_t products = 4 * (shape_.quads + std::min<int64_t>(shape_.quads, schedule_.quads));
  return {.rows_per_item = schedule_.rows,
          .items = shape_.heads / schedule_.heads * column_blocks() * shape_.splits,
          .work_per_key = CeilDiv(std::max(schedule_.slots, kQueriesPerRead) * products, shape_.splits)};
}

Memory SplitAccumulators(Frame& frame, const AttentionShape& shape) {
  return frame.ScratchBuffer(Scratch::kPartialSums, {.words_per_block = shape.heads * shape.cache.getHeadDim()});
}

Memory SplitSoftmaxes(Frame& frame, const AttentionShape& shape) {
  return frame.ScratchBuffer(Scratch::kPartialSoftmaxes, {.words_per_block = 2 * shape.heads});
}

}  // namespace gemcut::gpu
