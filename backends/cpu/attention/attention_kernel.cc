// Flash attention (Dao et al., 2022) over a paged KV cache, with flash decoding (Dao et al., 2023) for few rows.
//
// Keys are taken a page at a time, and each page's softmax starts from a fresh state. Pages are assigned to a few
// splits by their absolute position, and merged into their split in order. Then the splits are merged in order. So the
// result is batch-invariant, and the same whether one thread takes a row's splits or many do.
#include <limits>

#include "backends/cpu/attention/kernels.h"
#include "backends/cpu/attention/online_softmax.h"
#include "backends/cpu/attention/page_products.h"
#include "backends/cpu/attention/visible_keys.h"
#include "backends/kernel/math.h"
#include "ir/dialect/parallelism.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::For;

constexpr int64_t kScoreBytes = kPageTokens * 4;

class AttentionEmitter {
 public:
  AttentionEmitter(Frame& frame, ir::FlashAttentionOpInterface op)
      : frame_(frame),
        op_(op),
        type_(op.getCache().getType()),
        scale_(op.scale()),
        cap_(op.cap()),
        head_dim_(type_.getHeadDim()),
        group_(ir::HeadCount(op.getInput().getType()) / type_.getHeads()),
        products_(frame.target(), type_, group_),
        scores_(frame.Allocate("scores", products_.heads() * kScoreBytes)) {}

  // A work item takes a few rows, one KV head and all the splits. Neighbouring items read the same pages.
  Grid EmitAllSplits() {
    const int64_t block = CeilDiv(frame_.schedule().queries_per_item, group_);
    const Val blocks = (frame_.rows() + (block - 1)) / block;
    const Val cache_head = frame_.item() / blocks;
    // The last rows see the most keys, so they are scheduled first, which balances the threads.
    const Val first_row = (blocks - 1 - frame_.item() % blocks) * block;
    const Val rows = Min(frame_.rows() - first_row, block);
    const auto sequence_of = [&](Val i) { return RowOfKeys(frame_, op_, first_row + i).sequence(); };
    kernel::Fold("row", 0, rows, 1, {0}, [&](Val i, const Vals& run) {
      const Val start = run[0];
      const Val end = Select(Equal(sequence_of(i), sequence_of(Min(i + 1, rows - 1))) & (i + 1 < rows), start, i + 1);
      kernel::If(start < end, [&] { EmitRowsOfSequence(first_row + start, end - start, block, cache_head); });
      return Vals{end};
    });
    return {.rows_per_item = block, .items_per_block = type_.getHeads()};
  }

  // A work item takes one row, one KV head and one split. The runtime may cut it into subitems, which divide its query
  // heads.
  Grid EmitOneSplit(int64_t splits) {
    Grid grid = {.rows_per_item = 1, .items_per_block = type_.getHeads() * splits};
    const auto whole = [&] { EmitSplitOfHeads(splits, products_, 0, group_); };
    if (products_.heads() == 1 || kPageTokens * group_ * head_dim_ < frame_.schedule().min_weights_to_cut) {
      whole();
      return grid;
    }
    grid.subitems = products_.heads();
    const int64_t heads = group_ / grid.subitems;
    const PageProducts single(frame_.target(), type_, Tile{.vectors = 4, .rows = 1});
    kernel::If(
        frame_.subitems() > 1, [&] { EmitSplitOfHeads(splits, single, frame_.subitem() * heads, heads); }, whole);
    return grid;
  }

 private:
  // Attends with consecutive rows of one sequence, which are at most `block`.
  void EmitRowsOfSequence(Val first_row, Val rows, int64_t block, Val cache_head) const {
    // Tiles and vectors of queries may reach past the last, into scratch whose contents do not matter.
    const int64_t room = RoundUp(RoundUp(block * group_, frame_.schedule().attention_tile.rows), frame_.target().lanes);
    const Val queries = frame_.Allocate("queries", room * head_dim_ * 4);
    const auto stats = [&] { return frame_.Allocate("stats", room * OnlineSoftmax::kStatsBytes); };
    const OnlineSoftmax split(frame_.target(), head_dim_, frame_.Allocate("split", room * head_dim_ * 4), stats());
    const RowBlock all = {first_row, rows, cache_head, queries, room};
    const auto queries_of = [&](Val i) { return queries + i * (group_ * head_dim_ * 4); };
    const auto result_of = [&, all_stats = stats()](Val i) {
      return OnlineSoftmax(frame_.target(), head_dim_, InGroup(frame_.ResultRow(0, first_row + i), cache_head),
                           all_stats + i * (group_ * OnlineSoftmax::kStatsBytes));
    };

    const Vals range = kernel::Fold("row", 0, rows, 1, {frame_.keys(), 0}, [&](Val i, Vals so_far) {
      PrepareQueries(first_row + i, cache_head, queries_of(i));
      result_of(i).Clear(group_);
      const RowMask visible = RowOfKeys(frame_, op_, first_row + i).visible();
      return Vals{Min(so_far[0], visible.first()), Max(so_far[1], visible.end())};
    });
    const Val first_seen = range[0], end_seen = range[1];
    const int64_t splits = ir::KeySplits(type_.getHeads(), type_.getWindow());
    For("split", 0, splits, 1, [&](Val number) {
      const Val begin = FirstKeyOfSplit(first_seen, number, splits);
      kernel::If(begin < end_seen, [&] {
        split.Clear(rows * group_);
        For("first_key", begin, end_seen, splits * kPageTokens, [&](Val first_key) {
          const auto add_to_each_row = [&] {
            For("row", 0, rows, 1, [&](Val i) {
              const RowOfKeys keys(frame_, op_, first_row + i);
              kernel::If(keys.visible().AnyInPage(first_key), [&] {
                AddPage(products_, group_, keys.visible(), first_key, Page(keys, cache_head, first_key), queries_of(i),
                        split.From(i * group_));
              });
            });
          };
          const SharedPage shared = Share(all, first_key);
          kernel::If(shared.is_shared, [&] { AddSharedPage(all, shared, split); }, add_to_each_row);
        });
        For("row", 0, rows, 1, [&](Val i) { result_of(i).Add(split.From(i * group_), group_); });
      });
    });
    For("row", 0, rows, 1, [&](Val i) { result_of(i).Finish(group_); });
  }

  // For some heads of the group. This is memory-bound, so it prefetches the next page.
  void EmitSplitOfHeads(int64_t splits, const PageProducts& products, Val first_head, int64_t heads) const {
    const Val row = frame_.item() % frame_.rows();
    const Val cache_head = frame_.item() / frame_.rows() / splits;
    const Val number = frame_.item() / frame_.rows() % splits;
    const RowOfKeys keys(frame_, op_, row);
    const OnlineSoftmax split =
        OnlineSoftmax(frame_.target(), head_dim_, frame_.ResultRow(0, row), frame_.ResultRow(1, row))
            .From((number * type_.getHeads() + cache_head) * group_ + first_head);
    const Val queries = frame_.Allocate("queries", heads * head_dim_ * 4);
    const Val given = InGroup(frame_.ArgumentRow(op_.getInput(), row), cache_head) + first_head * (head_dim_ * 4);
    products.format().PrepareQueries(given, heads, queries);
    split.Clear(heads);
    const Val end = keys.visible().end();
    For("first_key", FirstKeyOfSplit(keys.visible().first(), number, splits), end, splits * kPageTokens,
        [&](Val first_key) {
          // After this split's last page, the thread will likely take the next split.
          const Val later = first_key + splits * kPageTokens;
          const Val next = Select(later < end, later, FirstKeyOfSplit(keys.visible().first(), number + 1, splits));
          AddPage(products, heads, keys.visible(), first_key, Page(keys, cache_head, first_key), queries, split,
                  Page(keys, cache_head, Select(next < end, next, first_key)));
        });
  }

  // Rows of one sequence, and their prepared queries, for which the scratch has `room`.
  struct RowBlock {
    Val first, count;
    Val cache_head;
    Val queries;
    int64_t room;
  };

  // A page that all the rows of a block can take in the same tiles. The slots span those that any row sees.
  struct SharedPage {
    Val is_shared;
    Val first_key, begin, end;
  };

  // Each row must see part of the page. A row multiplies the values that only others see by 0,
  // which changes nothing unless one is not finite.
  SharedPage Share(const RowBlock& rows, Val first_key) const {
    const RowOfKeys first(frame_, op_, rows.first);
    const Vals spans =
        kernel::Fold("row", 0, rows.count, 1, {kPageTokens, 0, 0, kPageTokens, 0}, [&](Val i, const Vals& so_far) {
          const RowOfKeys keys(frame_, op_, rows.first + i);
          const Val begin = keys.visible().FirstSlot(first_key), end = keys.visible().EndSlot(first_key);
          return Vals{Min(so_far[0], begin), Max(so_far[1], end), Max(so_far[2], begin), Min(so_far[3], end),
                      Select(begin < end, so_far[4] + 1, 0)};
        });
    const Val any_begin = spans[0], any_end = spans[1], all_begin = spans[2], all_end = spans[3], seeing = spans[4];
    const Val could_share = Equal(seeing, rows.count) & (rows.count > 1);
    const auto edges_are_finite = [&] {
      const Val page = Page(first, rows.cache_head, first_key);
      const Val before = products_.AreValuesFinite(page, any_begin, all_begin);
      return Vals{before & products_.AreValuesFinite(page, all_end, any_end)};
    };
    return {kernel::IfElse(could_share, edges_are_finite, Vals{could_share})[0], first_key, any_begin, any_end};
  }

  // Does for all the rows what AddPage does for one, with the same operations on each query.
  void AddSharedPage(const RowBlock& rows, const SharedPage& shared, const OnlineSoftmax& split) const {
    const PageProducts products(frame_.target(), type_, frame_.schedule().attention_tile);
    const Val page = Page(RowOfKeys(frame_, op_, rows.first), rows.cache_head, shared.first_key);
    const Val queries = rows.count * group_;
    const Val scores = frame_.Allocate("scores", rows.room * kScoreBytes);
    const auto scores_of = [&](Val query) { return scores + query * kScoreBytes; };
    For("query", 0, queries, products.heads(), [&](Val query) {
      products.MultiplyKeys(page, shared.begin, shared.end, rows.queries + query * (head_dim_ * 4),
                            {scores_of(query), kScoreBytes});
    });

    // Short loops over independent queries overlap the latencies of their reductions.
    const Val maxima = frame_.Allocate("maxima", rows.room * 4),
              denominators = frame_.Allocate("denominators", rows.room * 4);
    For("row", 0, rows.count, 1, [&](Val row) {
      const RowOfKeys keys(frame_, op_, rows.first + row);
      For("query", row * group_, (row + 1) * group_, 1,
          [&](Val query) { StoreAt(maxima, query, MaskScores(keys.visible(), shared.first_key, scores_of(query))); });
    });
    For("query", 0, queries, 1,
        [&](Val query) { StoreAt(denominators, query, Exponentiate(scores_of(query), LoadAt(maxima, query, 0))); });
    const Val earlier_factors = frame_.Allocate("earlier_factors", rows.room * 4),
              more_factors = frame_.Allocate("more_factors", rows.room * 4);
    const int lanes = frame_.target().lanes;
    For("query", 0, queries, lanes, [&](Val query) {
      const auto [earlier, more] =
          split.From(query).MergeStatsOfHeads(LoadAt(maxima, query, lanes), LoadAt(denominators, query, lanes));
      StoreAt(earlier_factors, query, earlier);
      StoreAt(more_factors, query, more);
    });

    For("query", 0, queries, products.heads(), [&](Val query) {
      const auto merge = [&](int h, Val earlier, Val sum) {
        return split.Merged({LoadAt(earlier_factors, query + h, 0), LoadAt(more_factors, query + h, 0)}, earlier, sum);
      };
      products.MultiplyValues(page, shared.begin, shared.end, {scores_of(query), kScoreBytes},
                              split.From(query).accumulators(), merge);
    });
  }

  // The first key of the split's first page, skipping pages that end before `first_key`.
  static Val FirstKeyOfSplit(Val first_key, Val number, int64_t splits) {
    const Val page = first_key / kPageTokens;
    return (page + (number + splits - page % splits) % splits) * kPageTokens;
  }

  Val InGroup(Val row_of_heads, Val cache_head) const { return row_of_heads + cache_head * (group_ * head_dim_ * 4); }

  Val Page(const RowOfKeys& keys, Val cache_head, Val first_key) const {
    return keys.Page(first_key) + cache_head * products_.format().layout().head_bytes;
  }

  void PrepareQueries(Val row, Val cache_head, Val to) const {
    products_.format().PrepareQueries(InGroup(frame_.ArgumentRow(op_.getInput(), row), cache_head), group_, to);
  }

  // Adds a page to the state of `count` heads of one row.
  void AddPage(const PageProducts& products, int64_t count, const RowMask& visible, Val first_key, Val page,
               Val queries, const OnlineSoftmax& split, Val next_page = {}) const {
    For("head", 0, count, products.heads(), [&](Val head) {
      const OnlineSoftmax heads = split.From(head);
      const Val values = next_page.value() ? page + products.format().layout().values_at : Val();
      products.MultiplyKeys(page, visible.FirstSlot(first_key), visible.EndSlot(first_key),
                            queries + head * (head_dim_ * 4), {scores_, kScoreBytes}, values);
      std::vector<OnlineSoftmax::Factors> factors;
      factors.reserve(products.heads());
      for (int h = 0; h < products.heads(); ++h) {
        const Val max = MaskScores(visible, first_key, scores_ + h * kScoreBytes);
        factors.push_back(heads.From(h).MergeStats(max, Exponentiate(scores_ + h * kScoreBytes, max)));
      }
      const auto merge = [&](int h, Val earlier, Val sum) { return heads.Merged(factors[h], earlier, sum); };
      products.MultiplyValues(page, visible.FirstSlot(first_key), visible.EndSlot(first_key), {scores_, kScoreBytes},
                              heads.accumulators(), merge, next_page);
    });
  }

  static Val OverPage(double initial, llvm::function_ref<Val(Val key, Val carried)> body) {
    return kernel::Fold("key", 0, kPageTokens, kRowLanes, {kernel::Broadcast(F32(kRowLanes), initial)},
                        [&](Val key, Vals carried) { return Vals{body(key, carried[0])}; })[0];
  }

  // Scales, caps and masks a page of one head's scores, and returns their maximum.
  Val MaskScores(const RowMask& visible, Val first_key, Val scores) const {
    const auto finish = [&](Val key, Val max) {
      Val score = LoadAt(scores, key, kRowLanes) * scale_;
      if (cap_ != 0) score = Tanh(score * (1 / cap_)) * cap_;
      score = Select(visible.Among(first_key + key), score, kMinusInfinity);
      StoreAt(scores, key, score);
      return Max(max, score);
    };
    return Reduce(OverPage(kMinusInfinity, finish), kernel::Max);
  }

  // Turns those scores into exp(score - max), and returns their sum.
  static Val Exponentiate(Val scores, Val max) {
    return Sum(OverPage(0, [&](Val key, Val sum) {
      const Val probability = Exp(LoadAt(scores, key, kRowLanes) - max);
      StoreAt(scores, key, probability);
      return sum + probability;
    }));
  }

  Frame& frame_;
  mutable ir::FlashAttentionOpInterface op_;  // MLIR's getters are not const.
  ir::CacheType type_;
  float scale_, cap_;  // 0 for no cap.
  int64_t head_dim_;
  int64_t group_;  // The query heads that share a KV head, as in grouped-query attention.
  PageProducts products_;
  Val scores_;
};

}  // namespace

Grid EmitAttentionKernel(Frame& frame) {
  auto op = mlir::cast<ir::FlashAttentionOpInterface>(frame.graph().front());
  AttentionEmitter emitter(frame, op);
  return mlir::isa<ir::AttentionPartsOp>(op) ? emitter.EmitOneSplit(op.splits()) : emitter.EmitAllSplits();
}

}  // namespace gemcut::cpu
