// What the shaders of flash attention share: which queries and pages a workgroup has, and the online softmax.
//
// The pages of a row are dealt in turn to the parts of an attention_parts, or to the splits of an attention. For each
// page a kernel scores its keys, turns the scores into weights, and adds up its values.
#pragma once

#include "backends/gpu/formats/cache_format.h"
#include "backends/gpu/schedules.h"

namespace gemcut::gpu {

// On matrices, keys are staged in slices of this many quads, and heads are padded to whole slices.
inline constexpr int kSliceQuads = 16;

// The shared memory that attention takes without matrices.
int64_t ThreadAttentionBytes(const AttentionShape& shape, const AttentionSchedule& schedule);

// The queries of one workgroup, by their slots. Padding repeats the last real query.
class QueryTile {
 public:
  QueryTile(Frame& frame, const AttentionSchedule& schedule, Val head_group);

  Val RowOf(Val slot) const;
  Val HeadOf(Val slot) const { return first_head_ + Clamped(slot) % schedule_.heads; }
  Val first_row() const { return first_row_; }
  Val first_head() const { return first_head_; }

 private:
  Val Clamped(Val slot) const { return Min(slot, schedule_.rows * schedule_.heads - 1); }

  Frame& frame_;
  AttentionSchedule schedule_;
  Val first_row_, first_head_;
};

// The consecutive rows of a tile that are in one sequence. While it is worked on, other queries' sums mean nothing.
struct Segment {
  Val Has(Val slot) const {
    const Val not_before = slot >= first_slot;
    return not_before & (slot < end_slot);
  }

  Val sequence;
  Val first_slot, end_slot;
  VisibleKeys by_any, by_all;  // Of its rows.
};

// One head of a page.
struct Page {
  Val head;
  Val first_key;
  Val first_slot, end_slot;  // Of the keys that some query of the segment sees. The others may hold anything.
  Val is_whole;              // Whether every query sees every key.
};

// exp(score - top). The difference is clamped, so that the lowest float gives 0.
inline Val RelativeExp(Val score, Val top) { return NativeExp(Max(score - top, -200)); }

// The state of one query. Each thread of its team has a share of the denominator.
struct Softmax {
  static Softmax Start();
  Val running_max, denominator;
};

class Attention {
 public:
  Attention(Frame& frame, const AttentionSchedule& schedule);

  const AttentionShape& shape() const { return shape_; }
  const CacheFormat& format() const { return format_; }
  const QueryTile& queries() const { return queries_; }
  Val head_group() const { return queries_.first_head() / schedule_.heads; }
  Val first_quad() const { return first_quad_; }  // Of the values that this workgroup adds up.
  Memory query_buffer() const { return frame_.Argument(op_->getOperand(0)); }
  Val QueryLine(Val slot) const { return queries_.RowOf(slot) * shape_.heads + queries_.HeadOf(slot); }

  // Calls `body` for each segment that has a page in this workgroup's part, and marks the part as empty for the others.
  void ForEachSegment(llvm::function_ref<void(const Segment& segment)> body) const;
  Vals ForEachPage(const Segment& segment, const Vals& initial,
                   llvm::function_ref<Vals(const Page& page, Vals state)> body) const;

  // In the softmax, a team of threads takes a query, and each of them some consecutive keys. Threads beyond the last
  // team repeat its work, and must store nothing.
  int team() const { return team_; }
  int keys_per_thread() const { return kPageTokens / team_; }
  Val own_slot() const { return own_slot_; }
  Val first_own_key() const { return frame_.thread() % team_ * keys_per_thread(); }
  void IfInTeam(llvm::function_ref<void()> body) const;
  void IfFirstInTeam(llvm::function_ref<void()> body) const;

  struct Weights {
    Val IsUnseen(int key) const;

    Vals values;  // 0 for a key that the query does not see.
    Vals scores;
    Val rescale;  // What the query's earlier sums shrink by.
  };
  // From the dot products of this thread's keys. Every thread must get here.
  Weights Weigh(const Page& page, const Vals& dots, Softmax& softmax) const;

  // Stores what a merge needs of each query, and leaves in `factors` what its sums are multiplied by: `scale`, which
  // may differ between queries, over the denominator if nothing is to be merged. Every thread must get here.
  void FinishSoftmax(const Segment& segment, const Softmax& softmax, Val scale, const Memory& factors) const;
  void StoreQuads(const Segment& segment, Val slot, Val first_quad, llvm::ArrayRef<Val> sums, Val is_own) const;

  Launch PlanLaunch() const;

 private:
  bool may_split() const { return MostSplits(shape_) > 1; }
  int64_t column_blocks() const { return CeilDiv(shape_.quads, schedule_.quads); }
  Val FirstPage(const VisibleKeys& keys) const;
  Val ResultLine(Val slot) const;
  void StoreSoftmax(const Segment& segment, const Softmax& softmax) const;

  Frame& frame_;
  mlir::Operation* op_;
  AttentionShape shape_;
  AttentionSchedule schedule_;
  CacheFormat format_;
  Memory sequences_;
  Val parts_, part_, first_quad_;  // The parts, or else the splits.
  QueryTile queries_;
  int team_;
  Val own_slot_;
};

// Each split's results, laid out as those of attention_parts.
Memory SplitValueSums(Frame& frame, const AttentionShape& shape);
Memory SplitSoftmaxes(Frame& frame, const AttentionShape& shape);

}  // namespace gemcut::gpu
