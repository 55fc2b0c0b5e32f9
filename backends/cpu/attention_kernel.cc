// A work item takes one row and a few query heads that share a cache head, so that they read its keys and values once.
//
// Keys are taken a page at a time. Pages are aligned to absolute position, each is reduced from a fresh state, and they
// are merged in order, so a row's result is the same bits in any batch.
#include <limits>

#include "backends/cpu/cache_format.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/visible_keys.h"
#include "backends/kernel/math.h"

namespace gemcut::cpu {
namespace {

using kernel::F32;
using kernel::Fold;
using kernel::For;
using kernel::Spread;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
constexpr int kMaxHeadsPerItem = 4;

class AttentionEmitter {
 public:
  // The three ops have the same operands: input, cache, positions, sequences and perhaps until.
  AttentionEmitter(Frame& frame, mlir::Operation* op)
      : frame_(frame),
        target_(frame.target()),
        cache_(op->getOperand(1)),
        type_(mlir::cast<ir::CacheType>(cache_.getType())),
        format_(target_, type_),
        head_dim_(type_.getHeadDim()),
        all_heads_(ir::HeadCount(op->getOperand(0).getType())),
        // Neighbouring items are rows of the same heads, and find their pages in the cache.
        row_(frame.item() % frame.rows()),
        visible_(IndexIn(op->getOperand(2)),
                 op->getNumOperands() > 4 ? std::optional(IndexIn(op->getOperand(4))) : std::nullopt,
                 type_.getWindow()),
        sequence_(IndexIn(op->getOperand(3))) {
    const int64_t group = all_heads_ / type_.getHeads();
    while (group % heads_ != 0) --heads_;
    // Half the registers hold sums.
    vectors_ = static_cast<int>(llvm::bit_floor<unsigned>(target_.registers / 2 / heads_));
    vectors_ = std::min<int>(vectors_, kPageTokens / target_.lanes);

    const Val first_head = frame.item() / frame.rows() * heads_;
    const auto head_bytes = [&](mlir::Type type) { return ir::HasKeys(type) ? frame.keys() * 4 : Val(head_dim_ * 4); };
    input_stride_ = head_bytes(op->getOperand(0).getType());
    output_stride_ = head_bytes(op->getResult(0).getType());
    input_ = frame.ArgumentRow(op->getOperand(0), row_) + first_head * input_stride_;
    output_ = frame.ResultRow(0, row_) + first_head * output_stride_;
    head_offset_ = first_head / group * format_.head_bytes();
    if (!ir::HasKeys(op->getOperand(0).getType())) input_ = format_.PrepareQueries(frame, input_, heads_);
  }

  Grid grid() const { return {.rows_per_item = 1, .items_per_block = all_heads_ / heads_}; }

  void EmitScores() {
    For(0, output_stride_ * heads_, kRowLanes * 4, [&](Val at) { Store(output_ + at, Spread(F32(kRowLanes), 0)); });
    OverPages({}, [&](Val first_key, Val page, Vals none) {
      MultiplyKeys(page, output_ + first_key * 4, output_stride_);
      For(first_key, first_key + kPageTokens, kRowLanes, [&](Val key) {
        for (int h = 0; h < heads_; ++h) {
          const Val at = output_ + output_stride_ * h + key * 4;
          Store(at, Select(visible_.Among(key), Load(F32(kRowLanes), at), 0));
        }
      });
      return none;
    });
  }

  void EmitValues() {
    UpdateOutput([](int /*head*/, Val x) { return Spread(x.type(), 0); });
    OverPages({}, [&](Val first_key, Val page, Vals none) {
      MultiplyValues(first_key, page, input_ + first_key * 4, input_stride_,
                     [](int /*head*/, Val earlier, Val sum) { return earlier + sum; });
      return none;
    });
  }

  // Carries each head's highest score so far, and its total of exp(score - highest).
  void EmitFlash(ir::AttentionOp op) {
    constexpr int64_t kScoreBytes = kPageTokens * 4;
    const Val scores = frame_.Allocate(heads_ * kScoreBytes);
    UpdateOutput([](int /*head*/, Val x) { return Spread(x.type(), 0); });
    Vals initial(heads_, Spread(F32(), kMinusInfinity));
    initial.resize(2 * heads_, Spread(F32(), 0));
    const Vals final = OverPages(initial, [&](Val first_key, Val page, Vals state) {
      MultiplyKeys(page, scores, kScoreBytes);
      Vals earlier_weights;
      Vals page_weights;
      for (int h = 0; h < heads_; ++h) {
        const auto [page_highest, page_total] = Exponentiate(op, first_key, scores + h * kScoreBytes);
        const Val highest = Max(state[h], page_highest);
        earlier_weights.push_back(Exp(state[h] - highest));
        page_weights.push_back(Exp(page_highest - highest));
        state[h] = highest;
        state[heads_ + h] = MultiplyAdd(target_, page_total, page_weights[h], state[heads_ + h] * earlier_weights[h]);
      }
      MultiplyValues(first_key, page, scores, kScoreBytes, [&](int h, Val earlier, Val sum) {
        return MultiplyAdd(target_, sum, page_weights[h], earlier * earlier_weights[h]);
      });
      return state;
    });
    UpdateOutput([&](int h, Val x) { return x / final[heads_ + h]; });
  }

 private:
  Val IndexIn(mlir::Value indices) const { return LoadIndex(frame_.ArgumentRow(indices, row_)); }

  Vals OverPages(const Vals& initial, llvm::function_ref<Vals(Val first_key, Val page, Vals carried)> body) const {
    const Val begin = visible_.first() - visible_.first() % kPageTokens;
    return Fold(begin, visible_.end(), kPageTokens, initial, [&](Val first_key, Vals carried) {
      return body(first_key, frame_.Page(cache_, sequence_, first_key) + head_offset_, std::move(carried));
    });
  }

  void UpdateOutput(llvm::function_ref<Val(int head, Val x)> update) const {
    ForEachVector(head_dim_, target_.lanes, [&](Val i, int lanes) {
      for (int h = 0; h < heads_; ++h) {
        const Val at = output_ + (i + h * head_dim_) * 4;
        Store(at, update(h, Load(F32(lanes), at)));
      }
    });
  }

  // For each head, the sum over i of factors[head][i] * load(i, vector), as [head][vector].
  Vals Multiply(Val begin, Val end, Val factors, Val factor_stride, int vectors, int lanes,
                llvm::function_ref<Val(Val i, int vector)> load) const {
    return Fold(begin, end, 1, Vals(heads_ * vectors, Spread(F32(lanes), 0)), [&](Val i, Vals sums) {
      Vals x;
      for (int h = 0; h < heads_; ++h) x.push_back(Load(F32(), factors + factor_stride * h + i * 4));
      for (int v = 0; v < vectors; ++v) {
        const Val stored = load(i, v);
        for (int h = 0; h < heads_; ++h)
          sums[h * vectors + v] = MultiplyAdd(target_, stored, x[h], sums[h * vectors + v]);
      }
      return sums;
    });
  }

  // Scores all 64 slots of the page. Those that the row does not see may hold anything.
  void MultiplyKeys(Val page, Val scores, Val score_stride) const {
    const int lanes = target_.lanes;
    For(0, kPageTokens, vectors_ * lanes, [&](Val key) {
      const auto load = [&](Val i, int v) { return format_.LoadKeys(page, key + v * lanes, i, lanes); };
      const Vals sums = Multiply(0, head_dim_, input_, input_stride_, vectors_, lanes, load);
      for (int i = 0; i < std::ssize(sums); ++i) {
        Store(scores + score_stride * (i / vectors_) + key * 4 + i % vectors_ * lanes * 4, sums[i]);
      }
    });
  }

  // Weighs the page's visible values by `shares`, and merges the sums into the output.
  void MultiplyValues(Val first_key, Val page, Val shares, Val share_stride,
                      llvm::function_ref<Val(int head, Val earlier, Val sum)> merge) const {
    const Val begin = Max(visible_.first() - first_key, 0);
    const Val end = Min(visible_.end() - first_key, kPageTokens);
    const auto emit_tile = [&](Val first, int vectors, int lanes) {
      const auto load = [&](Val slot, int v) { return format_.LoadValues(page, slot, first + v * lanes, lanes); };
      const Vals sums = Multiply(begin, end, shares, share_stride, vectors, lanes, load);
      for (int i = 0; i < std::ssize(sums); ++i) {
        const Val at = output_ + first * 4 + (i / vectors * head_dim_ + i % vectors * lanes) * 4;
        Store(at, merge(i / vectors, Load(F32(lanes), at), sums[i]));
      }
    };
    ForEachVector(head_dim_, vectors_ * target_.lanes, [&](Val first, int elements) {
      const int rest = elements % target_.lanes;
      if (elements > rest) emit_tile(first, elements / target_.lanes, target_.lanes);
      if (rest != 0) emit_tile(first + (elements - rest), 1, rest);
    });
  }

  // Turns a page of one head's raw scores into exp(score - highest), and returns the highest and their total.
  std::pair<Val, Val> Exponentiate(ir::AttentionOp op, Val first_key, Val scores) const {
    const auto over_page = [&](double initial, llvm::function_ref<Val(Val key, Val at, Val carried)> body) {
      return Fold(0, kPageTokens, kRowLanes, {Spread(F32(kRowLanes), initial)},
                  [&](Val key, Vals carried) { return Vals{body(key, scores + key * 4, carried[0])}; })[0];
    };
    const auto finish_score = [&](Val key, Val at, Val highest) {
      Val score = Load(F32(kRowLanes), at) * op.getScale().convertToFloat();
      if (const auto cap = op.getCap()) score = Tanh(score * (1 / cap->convertToFloat())) * cap->convertToFloat();
      score = Select(visible_.Among(first_key + key), score, kMinusInfinity);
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
  const Target& target_;
  mlir::Value cache_;
  ir::CacheType type_;
  CacheFormat format_;
  int64_t head_dim_;
  int64_t all_heads_;
  Val row_;
  VisibleKeys visible_;
  Val sequence_;
  int heads_ = kMaxHeadsPerItem;
  int vectors_ = 0;
  Val input_, input_stride_, output_, output_stride_;  // Of this item's heads.
  Val head_offset_;                                    // In a page.
};

}  // namespace

Grid EmitAttentionKernel(Frame& frame) {
  mlir::Operation* op = &frame.graph().front();
  AttentionEmitter emitter(frame, op);
  if (auto attention = mlir::dyn_cast<ir::AttentionOp>(op)) {
    emitter.EmitFlash(attention);
  } else if (mlir::isa<ir::AttentionScoresOp>(op)) {
    emitter.EmitScores();
  } else {
    emitter.EmitValues();
  }
  return emitter.grid();
}

}  // namespace gemcut::cpu
