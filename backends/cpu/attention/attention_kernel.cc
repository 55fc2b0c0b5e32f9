// Attention with no scores in memory. Keys are taken a page at a time, and each page is reduced from a fresh state.
// Pages are dealt to a few parts by their absolute position, and merged into their part in order; then the parts are
// merged in order. So a row's result is the same bits in any batch, and whether one thread takes its parts or many do.
#include <limits>

#include "backends/cpu/attention/page_products.h"
#include "backends/cpu/attention/partial_attention.h"
#include "backends/cpu/attention/visible_keys.h"
#include "backends/cpu/simd/kernels.h"
#include "backends/kernel/math.h"
#include "ir/dialect/parallelism.h"
#include "runtime/platform/arithmetic.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::For;

constexpr int64_t kScoreBytes = kPageTokens * 4;

// A work item of whole attention takes enough rows that about this many query heads read a page while it is near.
constexpr int64_t kHeadsPerPage = 16;

class AttentionEmitter {
 public:
  template <typename Op>
  AttentionEmitter(Frame& frame, Op op)
      : frame_(frame),
        op_(op),
        type_(op.getCache().getType()),
        scale_(op.getScale().convertToFloat()),
        cap_(op.getCap() ? op.getCap()->convertToFloat() : 0),
        head_dim_(type_.getHeadDim()),
        group_(ir::HeadCount(op.getInput().getType()) / type_.getHeads()),
        products_(frame.target(), type_, group_),
        scores_(frame.Allocate(products_.heads() * kScoreBytes)) {}

  // A work item takes a few rows and one head of the cache. Neighbouring items read the same pages.
  Grid EmitWhole() {
    const int64_t block = CeilDiv(kHeadsPerPage, group_);
    const Val blocks = (frame_.rows() + (block - 1)) / block;
    const Val cache_head = frame_.item() / blocks;
    // The last rows see the most keys, so they go first, and the light ones even out the finish.
    const Val first_row = (blocks - 1 - frame_.item() % blocks) * block;
    const Val rows = Min(frame_.rows() - first_row, block);
    const Val queries = frame_.Allocate(block * group_ * head_dim_ * 4);
    const auto weights = [&] { return frame_.Allocate(block * group_ * PartialAttention::kWeightBytes); };
    const PartialAttention part(frame_.target(), head_dim_, frame_.Allocate(block * group_ * head_dim_ * 4), weights());
    const auto queries_of = [&](Val i) { return queries + i * (group_ * head_dim_ * 4); };
    const auto result_of = [&, all_weights = weights()](Val i) {
      return PartialAttention(frame_.target(), head_dim_, InGroup(frame_.ResultRow(0, first_row + i), cache_head),
                              all_weights + i * (group_ * PartialAttention::kWeightBytes));
    };

    const Vals seen = kernel::Fold(0, rows, 1, {frame_.keys(), 0}, [&](Val i, Vals range) {
      PrepareQueries(first_row + i, cache_head, queries_of(i));
      result_of(i).Clear(group_);
      const VisibleKeys visible = RowOfKeys(frame_, op_, first_row + i).visible();
      return Vals{Min(range[0], visible.first()), Max(range[1], visible.end())};
    });
    const int64_t parts = ir::KeySplits(type_.getHeads(), type_.getWindow());
    For(0, parts, 1, [&](Val number) {
      const Val begin = FirstKeyOfPart(seen[0], number, parts);
      kernel::If(begin < seen[1], [&] {
        part.Clear(rows * group_);
        For(begin, seen[1], parts * kPageTokens, [&](Val first_key) {
          For(0, rows, 1, [&](Val i) {
            const RowOfKeys keys(frame_, op_, first_row + i);
            kernel::If(keys.visible().AnyInPage(first_key), [&] {
              AddPage(keys.visible(), first_key, Page(keys, cache_head, first_key), queries_of(i),
                      part.From(i * group_));
            });
          });
        });
        For(0, rows, 1, [&](Val i) { result_of(i).Add(part.From(i * group_), group_); });
      });
    });
    For(0, rows, 1, [&](Val i) { result_of(i).Finish(group_); });
    return {.rows_per_item = block, .items_per_block = type_.getHeads()};
  }

  // A work item takes one row, one head of the cache and one part. It is bound by memory, so it fetches ahead.
  Grid EmitParts(int64_t parts) {
    const Val row = frame_.item() % frame_.rows();
    const Val cache_head = frame_.item() / frame_.rows() / parts;
    const Val number = frame_.item() / frame_.rows() % parts;
    const RowOfKeys keys(frame_, op_, row);
    const PartialAttention part =
        PartialAttention(frame_.target(), head_dim_, frame_.ResultRow(0, row), frame_.ResultRow(1, row))
            .From((number * type_.getHeads() + cache_head) * group_);
    const Val queries = frame_.Allocate(group_ * head_dim_ * 4);
    PrepareQueries(row, cache_head, queries);
    part.Clear(group_);
    const Val end = keys.visible().end();
    For(FirstKeyOfPart(keys.visible().first(), number, parts), end, parts * kPageTokens, [&](Val first_key) {
      // After its last page, this thread will likely take the next part.
      const Val later = first_key + parts * kPageTokens;
      const Val next = Select(later < end, later, FirstKeyOfPart(keys.visible().first(), number + 1, parts));
      AddPage(keys.visible(), first_key, Page(keys, cache_head, first_key), queries, part,
              Page(keys, cache_head, Select(next < end, next, first_key)));
    });
    return {.rows_per_item = 1, .items_per_block = type_.getHeads() * parts};
  }

 private:
  // The start of the first page of a part that is not wholly before `first_key`.
  static Val FirstKeyOfPart(Val first_key, Val number, int64_t parts) {
    const Val page = first_key / kPageTokens;
    return (page + (number + parts - page % parts) % parts) * kPageTokens;
  }

  Val InGroup(Val row_of_heads, Val cache_head) const { return row_of_heads + cache_head * (group_ * head_dim_ * 4); }

  Val Page(const RowOfKeys& keys, Val cache_head, Val first_key) const {
    return keys.Page(first_key) + cache_head * products_.format().layout().head_bytes;
  }

  void PrepareQueries(Val row, Val cache_head, Val to) const {
    products_.format().PrepareQueries(InGroup(frame_.ArgumentRow(op_->getOperand(0), row), cache_head), group_, to);
  }

  void AddPage(const VisibleKeys& visible, Val first_key, Val page, Val queries, const PartialAttention& part,
               Val next_page = {}) const {
    For(0, group_, products_.heads(), [&](Val head) {
      const PartialAttention heads = part.From(head);
      const Val values = next_page.value() ? page + products_.format().layout().values_at : Val();
      products_.MultiplyKeys(page, queries + head * (head_dim_ * 4), {scores_, kScoreBytes}, values);
      std::vector<PartialAttention::Factors> factors;
      factors.reserve(products_.heads());
      for (int h = 0; h < products_.heads(); ++h) {
        const auto [highest, total] = Exponentiate(visible, first_key, scores_ + h * kScoreBytes);
        factors.push_back(heads.From(h).Reweigh(highest, total));
      }
      const auto merge = [&](int h, Val earlier, Val sum) { return heads.Merged(factors[h], earlier, sum); };
      products_.MultiplyValues(page, visible.FirstSlot(first_key), visible.EndSlot(first_key), {scores_, kScoreBytes},
                               heads.sums(), merge, next_page);
    });
  }

  // Turns a page of one head's raw scores into exp(score - highest), and returns the highest and their total.
  std::pair<Val, Val> Exponentiate(const VisibleKeys& visible, Val first_key, Val scores) const {
    const auto over_page = [&](double initial, llvm::function_ref<Val(Val key, Val at, Val carried)> body) {
      return kernel::Fold(0, kPageTokens, kRowLanes, {kernel::Spread(F32(kRowLanes), initial)},
                          [&](Val key, Vals carried) { return Vals{body(key, scores + key * 4, carried[0])}; })[0];
    };
    const auto finish_score = [&](Val key, Val at, Val highest) {
      Val score = Load(F32(kRowLanes), at) * scale_;
      if (cap_ != 0) score = Tanh(score * (1 / cap_)) * cap_;
      score = Select(visible.Among(first_key + key), score, kMinusInfinity);
      Store(at, score);
      return Max(highest, score);
    };
    const Val highest = Reduce(over_page(kMinusInfinity, finish_score), kernel::Max);
    const Val total = Sum(over_page(0, [&](Val /*key*/, Val at, Val sum) {
      const Val share = Exp(Load(F32(kRowLanes), at) - highest);
      Store(at, share);
      return sum + share;
    }));
    return {highest, total};
  }

  Frame& frame_;
  mlir::Operation* op_;
  ir::CacheType type_;
  float scale_, cap_;  // 0 for no cap.
  int64_t head_dim_;
  int64_t group_;  // The query heads for each head of the cache.
  PageProducts products_;
  Val scores_;
};

}  // namespace

Grid EmitAttentionKernel(Frame& frame) {
  mlir::Operation* op = &frame.graph().front();
  if (auto split = mlir::dyn_cast<ir::AttentionPartsOp>(op)) {
    return AttentionEmitter(frame, split).EmitParts(split.splits());
  }
  return AttentionEmitter(frame, mlir::cast<ir::AttentionOp>(op)).EmitWhole();
}

}  // namespace gemcut::cpu
