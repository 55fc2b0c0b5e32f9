// Flash attention over the paged cache.
//
// A workgroup takes some queries that share a KV head: heads of its group, for one row or several. For each page,
// threads first take a key each and score it, then take a query in teams and turn its scores into weights, and last
// take a quad of the values each and add them up. With matrices of f32, those do the scoring, and the adding for any
// page that all the queries see whole.
#include <bit>
#include <limits>

#include "backends/gpu/activations.h"
#include "backends/gpu/attention_matrices.h"
#include "backends/gpu/bytes.h"
#include "backends/gpu/cache_format.h"
#include "backends/gpu/kernels.h"
#include "backends/gpu/teams.h"
#include "backends/kernel/math.h"

namespace gemcut::gpu {
namespace {

constexpr int64_t kMostQueries = 32;
constexpr int kKeys = kPageTokens;
constexpr double kHiddenScore = std::numeric_limits<float>::lowest();
constexpr double kHiddenWeight = -1;  // Not 0, which times a value that is not finite would spoil another row's sum.

int64_t CeilPower(int64_t count) { return static_cast<int64_t>(std::bit_ceil<uint64_t>(count)); }

// The most queries that a workgroup has shared memory for, or 1.
int64_t MostQueries(const Abilities& abilities, int64_t quads) {
  const auto words = [&](int64_t queries) {
    const int64_t for_matrices = abilities.float_matrices ? AttentionMatrices::SharedWords(queries) : 0;
    return queries * (4 * quads + kKeys + 1) + abilities.threads + for_matrices;
  };
  int64_t most = kMostQueries;
  while (most > 1 && 4 * words(most) > abilities.shared_bytes) most /= 2;
  return most;
}

// How the work is cut.
struct Shape {
  Shape(const Frame& frame, mlir::Operation* op, bool many_rows) {
    const auto cache = mlir::cast<ir::CacheType>(op->getOperand(1).getType());
    quads = PageLayout(cache).quads;
    all_heads = ir::HeadCount(op->getOperand(0).getType());
    group = all_heads / cache.getHeads();
    parts = ir::HeadCount(op->getResult(0).getType()) / all_heads;
    const int64_t most = MostQueries(frame.abilities(), quads);
    for (heads = std::min(most, group); group % heads != 0;) --heads;
    rows = many_rows ? most / heads : 1;
    queries = rows * heads;
    slots = std::max<int64_t>({CeilPower(queries), frame.threads() / kKeys, frame.abilities().matrix_size});
    team = static_cast<int>(frame.threads() / slots);
    lanes = std::min<int64_t>(CeilPower(quads), frame.threads());
    column_blocks = CeilDiv(quads, lanes);
    queries_per_lane = CeilDiv(queries, frame.threads() / lanes);
  }

  int64_t quads, all_heads, group, parts;
  int64_t heads, rows, queries;  // Of a workgroup.
  int64_t slots;                 // For queries in shared memory. Those past the last are of no use.
  int team;                      // The threads that weigh one query.
  int64_t lanes;                 // The threads that add up one query's values.
  int64_t column_blocks;         // The workgroups that it takes to cover a head with those.
  int64_t queries_per_lane;
};

class AttentionKernel {
 public:
  AttentionKernel(Frame& frame, mlir::Operation* op, const Shape& shape)
      : frame_(frame),
        op_(op),
        shape_(shape),
        format_(frame, op->getOperand(1)),
        sequences_(frame.Argument(op->getOperand(3))),
        weights_(frame.Shared("", shape.slots * kKeys, kernel::F32())),
        factors_(frame.Shared("", shape.slots)),
        first_row_(frame.block() * shape.rows),
        part_(frame.item() / shape.column_blocks % shape.parts),
        first_head_(frame.item() / (shape.column_blocks * shape.parts) * shape.heads),
        weighed_(frame.thread() / shape.team) {
    if (frame.abilities().float_matrices) matrices_.emplace(frame, format_, weights_, shape.slots);
    first_quad_ = frame.item() % shape.column_blocks * shape.lanes;
    quad_ = first_quad_ + frame.thread() % shape.lanes;
    const Val first_query = frame.thread() / shape.lanes * shape.queries_per_lane;
    for (int64_t i = 0; i < shape.queries_per_lane; ++i) summed_.push_back(first_query + i);
  }

  void Emit() {
    if (shape_.rows > 1) return Finish(AttendInSequences(Start()));
    const VisibleKeys visible = VisibleKeys::Of(frame_, op_, first_row_);
    const auto attend = [&] { Finish(Attend(sequences_.Word(first_row_), visible, visible, Start())); };
    if (shape_.parts == 1) return attend();
    const Val first_page = FirstPage(visible);
    If(first_page <= visible.last / kKeys, attend, [&] { StoreWeights(Float(kHiddenScore), Float(0)); });
  }

 private:
  // The state is a thread's sums of values, and then the highest score and its share of the total of the query that it
  // weighs.
  Vals Start() {
    staged_ = format_.StageQueries(frame_.Argument(op_->getOperand(0)), matrices_ ? shape_.slots : shape_.queries,
                                   [&](Val query) {
                                     const Val start = RowOf(Clamped(query)) * shape_.all_heads;
                                     return start + HeadOf(Clamped(query));
                                   });
    Vals state(4 * summed_.size() + 2, Float(0));
    state.end()[-2] = Float(kHiddenScore);
    return state;
  }

  Val Clamped(Val query) const { return Min(query, shape_.queries - 1); }
  Val HeadOf(Val query) const { return first_head_ + query % shape_.heads; }
  Val RowOf(Val query) const {
    const Val row = first_row_ + query / shape_.heads;
    return Min(row, frame_.rows() - 1);
  }
  Val IsReal(Val query) const {
    const Val rows_left = frame_.rows() - first_row_;
    return query < Min(rows_left, shape_.rows) * shape_.heads;
  }
  Val LineOf(Val query) const {
    const Val start = (RowOf(query) * shape_.parts + part_) * shape_.all_heads;
    return start + HeadOf(query);
  }

  Val FirstPage(const VisibleKeys& keys) const {
    const Val page = keys.first / kKeys;
    const Val past = page % shape_.parts;
    return page + (part_ + shape_.parts - past) % shape_.parts;
  }

  // The rows of a sequence are consecutive, and see later and later keys. Each sequence is taken at its last row.
  Vals AttendInSequences(Vals state) {
    const Val last_row = RowOf(shape_.queries - 1);
    state.push_back(first_row_);
    state = Fold(first_row_, last_row + 1, 1, state, [&](Val row, Vals carried) {
      const Val from = carried.back();
      const Val sequence = sequences_.Word(row);
      const Val is_last = Equal(row, last_row);
      const Val differs = (sequences_.Word(Min(row + 1, last_row)) ^ sequence) > 0;
      const auto attend = [&] {
        VisibleKeys by_any = VisibleKeys::Of(frame_, op_, from);
        VisibleKeys by_all = VisibleKeys::Of(frame_, op_, row);
        std::swap(by_any.last, by_all.last);
        by_all.last = Select(is_last & Equal(from, first_row_), by_all.last, -1);
        Vals next = Attend(sequence, by_any, by_all, llvm::ArrayRef(carried).drop_back());
        next.push_back(row + 1);
        return next;
      };
      return Provided(is_last | differs, attend, carried);
    });
    state.pop_back();
    return state;
  }

  Vals Attend(Val sequence, const VisibleKeys& by_any, const VisibleKeys& by_all, const Vals& initial) {
    const Val first_page = FirstPage(by_any);
    return Fold(first_page, by_any.last / kKeys + 1, shape_.parts, initial, [&](Val page, Vals state) {
      const Val head = format_.Head(sequence, page, first_head_ / shape_.group);
      const Val first_key = page * kKeys;
      Score(head, sequence, first_key);
      frame_.Barrier();
      Weigh(state.end()[-2], state.end()[-1]);
      frame_.Barrier();
      Vals sums(state.begin(), state.end() - 2);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i] * factors_.Float(Clamped(summed_[i / 4]));
      const Val first = Max(by_any.first - first_key, 0);
      const Val end = Min(by_any.last - first_key + 1, kKeys);
      Val plain_end = end;
      if (shape_.rows > 1) {
        const Val starts_visible = by_all.Has(first_key);
        plain_end = Select(starts_visible & by_all.Has(first_key + (kKeys - 1)), end, first);
        sums = AddValues(head, plain_end, end, /*some_are_hidden=*/true, sums);
      }
      llvm::copy(AddVisibleValues(head, first, plain_end, sums), state.begin());
      frame_.Barrier();
      return state;
    });
  }

  void Score(Val head, Val sequence, Val first_key) {
    const int64_t count = shape_.slots * kKeys / frame_.threads();
    const Val slot = frame_.thread() % kKeys;
    const Val first = frame_.thread() / kKeys * count;
    Vals queries(count);
    for (int64_t i = 0; i < count; ++i) queries[i] = Clamped(first + i);
    Vals dots(count);
    if (matrices_) {
      matrices_->Score(head, staged_);
      for (int64_t i = 0; i < count; ++i) dots[i] = weights_.Float((first + i) * kKeys + slot);
    } else {
      dots = format_.Scores(head, slot, staged_, queries);
    }
    for (int64_t i = 0; i < count; ++i) {
      Val score = dots[i] * op_->getAttrOfType<mlir::FloatAttr>("scale").getValueAsDouble();
      if (const auto cap = op_->getAttrOfType<mlir::FloatAttr>("cap")) {
        score = Tanh(score / cap.getValueAsDouble()) * cap.getValueAsDouble();
      }
      const Val row = RowOf(queries[i]);
      const VisibleKeys keys = VisibleKeys::Of(frame_, op_, row);
      const Val in_range = keys.Has(first_key + slot);
      score = Select(Equal(sequences_.Word(row), sequence) & in_range, score, kHiddenScore);
      weights_.Store((first + i) * kKeys + slot, {score});
    }
  }

  void Weigh(Val& highest, Val& total) {
    const Val member = frame_.thread() % shape_.team;
    const Val first = weighed_ * kKeys + member;
    Vals scores(kKeys / shape_.team);
    Val top = highest;
    for (int i = 0; i < std::ssize(scores); ++i) {
      scores[i] = weights_.Float(first + i * shape_.team);
      top = Max(top, scores[i]);
    }
    top = Combine(frame_, top, kernel::Max, shape_.team);
    const auto relative = [&](Val score) { return NativeExp(Max(score - top, -200)); };
    const Val factor = relative(highest);
    If(Equal(member, 0), [&] { factors_.Store(weighed_, {factor}); });
    highest = top;
    total = total * factor;
    for (int i = 0; i < std::ssize(scores); ++i) {
      const Val is_hidden = Equal(scores[i], kHiddenScore);
      const Val weight = relative(scores[i]);
      total = total + Select(is_hidden, 0, weight);
      const Val stored = Select(is_hidden, kHiddenWeight, weight);
      weights_.Store(first + i * shape_.team, {stored});
    }
  }

  Vals AddValues(Val head, Val first, Val end, bool some_are_hidden, const Vals& initial) {
    const Val quad = Min(quad_, shape_.quads - 1);
    return Fold(first, end, 1, initial, [&](Val slot, Vals sums) {
      const Vals values = format_.ValueQuad(head, slot, quad);
      for (size_t query = 0; query < summed_.size(); ++query) {
        const Val weight = weights_.Float(Clamped(summed_[query]) * kKeys + slot);
        for (int i = 0; i < 4; ++i) {
          Val& sum = sums[4 * query + i];
          const Val more = FusedMultiplyAdd(weight, values[i], sum);
          sum = some_are_hidden ? Select(weight < 0, sum, more) : more;
        }
      }
      return sums;
    });
  }

  Vals AddVisibleValues(Val head, Val first, Val end, Vals sums) {
    if (matrices_) {
      const Val is_whole = Equal(end - first, kKeys);
      Vals queries = summed_;
      for (Val& query : queries) query = Clamped(query);
      sums = Provided(
          is_whole, [&] { return matrices_->AddValues(head, first_quad_, shape_.lanes, quad_, queries, sums); }, sums);
      end = Select(is_whole, first, end);
    }
    return AddValues(head, first, end, /*some_are_hidden=*/false, sums);
  }

  void StoreWeights(Val highest, Val total) {
    const Val is_first = Equal(frame_.thread() % shape_.team, 0);
    const Val is_own = is_first & (quad_ < shape_.lanes);
    If(is_own & IsReal(weighed_), [&] { frame_.Result(1).Store(LineOf(weighed_), {highest, total}); });
  }

  void Finish(const Vals& state) {
    const Val total = Combine(frame_, state.back(), Plus, shape_.team);
    const bool in_parts = mlir::isa<ir::AttentionPartsOp>(op_);
    if (in_parts) {
      StoreWeights(state.end()[-2], total);
    } else {
      If(Equal(frame_.thread() % shape_.team, 0), [&] { factors_.Store(weighed_, {total}); });
      frame_.Barrier();
    }
    const Activations output(frame_, frame_.Result(0), op_->getResult(0).getType());
    for (const auto [index, query] : llvm::enumerate(summed_)) {
      Vals x = llvm::ArrayRef(state).slice(4 * index, 4);
      for (Val& value : x) value = in_parts ? value : value / factors_.Float(Clamped(query));
      const Val is_real = IsReal(query);
      output.StoreQuad(LineOf(query), quad_, x, is_real);
    }
  }

  Frame& frame_;
  mlir::Operation* op_;
  Shape shape_;
  CacheFormat format_;
  Memory sequences_, staged_;
  Memory weights_;  // [query][key]: the scores, and then their weights.
  Memory factors_;  // For each query: what its earlier sums shrink by, and in the end its total.
  std::optional<AttentionMatrices> matrices_;
  Val first_row_, part_, first_head_, first_quad_;
  Val weighed_;  // The query that this thread helps to weigh.
  Val quad_;     // Of the values, which this thread adds up for each of summed_.
  Vals summed_;
};

}  // namespace

bool AttentionSuitsMatrices(mlir::Operation* op, const Abilities& abilities) {
  const PageLayout page(mlir::cast<ir::CacheType>(op->getOperand(1).getType()));
  return abilities.float_matrices && MostQueries(abilities, page.quads) >= abilities.matrix_size;
}

Launch EmitAttentionKernel(Frame& frame, bool many_rows) {
  mlir::Operation* op = &frame.graph().front();
  const Shape shape(frame, op, many_rows);
  AttentionKernel(frame, op, shape).Emit();
  return {.rows_per_item = shape.rows,
          .items = shape.all_heads / shape.heads * shape.parts * shape.column_blocks,
          .work_per_key = CeilDiv(kMostQueries * shape.quads * 8, shape.parts)};
}

}  // namespace gemcut::gpu
