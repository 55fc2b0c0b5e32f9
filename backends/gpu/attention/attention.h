// What the shaders of flash attention (Dao et al., 2022) share: a workgroup's queries and pages, and the online
// softmax.
//
// As in flash decoding (Dao et al., 2023), a row's pages are assigned to splits round-robin. An attention_parts has a
// fixed number of splits, and an attention gets its number at launch. For each page, a kernel scores the keys, turns
// the scores into unnormalized probabilities, and accumulates the values.
#pragma once

#include "backends/gpu/attention/schedule.h"
#include "backends/gpu/formats/cache_format.h"

namespace gemcut::gpu {

// With cooperative matrices, keys are staged in slices of this many quads, and heads are padded to a multiple of it.
inline constexpr int kSliceQuads = 16;

// The shared memory that attention takes without matrices.
int64_t ThreadAttentionBytes(const AttentionShape& shape, const AttentionSchedule& schedule);

// The queries of one workgroup, indexed by slot. Padding slots repeat the last query.
class QueryTile {
 public:
  QueryTile(Frame& frame, const AttentionShape& shape, const AttentionSchedule& schedule, Val head_group);

  Val RowOf(Val slot) const;
  Val HeadOf(Val slot) const { return first_head_ + Clamped(slot) % schedule_.heads; }
  Val HeadRowOf(Val slot) const { return RowOf(slot) * all_heads_ + HeadOf(slot); }
  Val first_row() const { return first_row_; }
  Val first_head() const { return first_head_; }

 private:
  Val Clamped(Val slot) const { return Min(slot, schedule_.rows * schedule_.heads - 1); }

  Frame& frame_;
  AttentionSchedule schedule_;
  int64_t all_heads_;
  Val first_row_, first_head_;
};

// The consecutive rows of a tile that belong to one sequence. While a segment is processed, the accumulators of the
// tile's other queries hold garbage.
struct Segment {
  Val Has(Val slot) const {
    const Val not_before = slot >= first_slot;
    return not_before & (slot < end_slot);
  }

  Val sequence;
  Val first_slot, end_slot;
  VisibleKeys by_any, by_all;  // The keys that some row sees, and those that every row sees.
};

// One head of a page.
struct Page {
  Val head;
  Val first_key;
  Val first_slot, end_slot;  // The slots that some query of the segment sees. The others may hold anything.
  Val is_unmasked;           // Whether every query sees every key.
};

// exp(score - max). The difference is clamped, so that the lowest float gives 0.
inline Val RelativeExp(Val score, Val max) { return NativeExp(Max(score - max, -200)); }

// The online softmax state of one query: FlashAttention's m and l. Each thread of the query's cluster holds a part of
// the denominator.
struct Softmax {
  static Softmax Start() { return {Float(kInitialMaxScore), Float(0)}; }

  // Loops and branches carry flat lists of values.
  Vals Flat() const { return {running_max, denominator}; }
  static Softmax From(llvm::ArrayRef<Val> flat) { return {flat[0], flat[1]}; }

  Val running_max, denominator;
};

class Attention {
 public:
  Attention(Frame& frame, const AttentionSchedule& schedule);

  const AttentionShape& shape() const { return shape_; }
  const CacheFormat& format() const { return format_; }
  const QueryTile& queries() const { return queries_; }
  Val head_group() const { return queries_.first_head() / schedule_.heads; }
  Val first_quad() const { return first_quad_; }  // The first quad of the values that this workgroup accumulates.
  Memory query_buffer() const { return frame_.Argument(op_.getInput()); }

  // Calls `body` for each segment that has a page in this workgroup's split, and marks the split as empty for the
  // others.
  void ForEachSegment(llvm::function_ref<void(const Segment& segment)> body) const;
  Vals ForEachPage(const Segment& segment, const Vals& initial,
                   llvm::function_ref<Vals(const Page& page, Vals state)> body) const;

  // In the softmax, a cluster of threads takes a query, and each thread some consecutive keys. Threads beyond the last
  // cluster repeat its work, and must store nothing.
  int cluster_size() const { return cluster_size_; }
  int keys_per_thread() const { return kPageTokens / cluster_size_; }
  Val own_slot() const { return own_slot_; }
  Val first_own_key() const { return frame_.thread() % cluster_size_ * keys_per_thread(); }
  void IfInCluster(llvm::function_ref<void()> body) const;
  void IfFirstInCluster(llvm::function_ref<void()> body) const;

  struct Probabilities {
    Val IsUnseen(int key) const;

    Vals values;  // 0 for a key that the query does not see.
    Vals scores;
    Val rescale;  // The factor that corrects the query's accumulators for its new maximum.
  };
  // One step of the online softmax, from the dot products of this thread's keys. Every thread must get here.
  Probabilities UpdateSoftmax(const Page& page, const Vals& dots, Softmax& softmax) const;

  // Stores each query's softmax state if splits must be merged. Leaves in `factors` the final factor on its
  // accumulators: `scale`, divided by the denominator if there is no merge. Every thread must get here.
  void FinishSoftmax(const Segment& segment, const Softmax& softmax, Val scale, const Memory& factors) const;
  void StoreQuads(const Segment& segment, Val slot, Val first_quad, llvm::ArrayRef<Val> sums, Val is_own) const;

  Launch PlanLaunch() const;

 private:
  bool may_split() const { return MaxSplits(shape_) > 1; }
  int64_t column_blocks() const { return CeilDiv(shape_.quads, schedule_.quads); }
  Val FirstPage(const VisibleKeys& keys) const;
  Val ResultHeadRow(Val slot) const;
  void StoreSoftmax(const Segment& segment, const Softmax& softmax) const;

  Frame& frame_;
  mutable ir::FlashAttentionOpInterface op_;  // MLIR's getters are not const.
  AttentionShape shape_;
  AttentionSchedule schedule_;
  CacheFormat format_;
  Memory sequences_;
  Val splits_, split_, first_quad_;
  QueryTile queries_;
  int cluster_size_;
  Val own_slot_;
};

// The scratch buffers for each split's results, laid out as those of attention_parts.
Memory SplitAccumulators(Frame& frame, const AttentionShape& shape);
Memory SplitSoftmaxes(Frame& frame, const AttentionShape& shape);

}  // namespace gemcut::gpu
