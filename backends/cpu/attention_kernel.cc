// A work item takes one row and a few query heads that share a cache head, so that they read its keys and values once.
//
// Keys are taken a page at a time. Pages are aligned to absolute position, each is reduced from a fresh state, and they
// are merged in order, so a row's result is the same bits in any batch.
#include <limits>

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
  // The three ops have the same operands: input, cache, positions, sequences.
  AttentionEmitter(Frame& frame, mlir::Operation* op)
      : frame_(frame),
        target_(frame.target()),
        cache_(op->getOperand(1)),
        type_(mlir::cast<ir::CacheType>(cache_.getType())),
        layout_(type_),
        head_dim_(type_.getHeadDim()),
        all_heads_(ir::HeadCount(op->getOperand(0).getType())) {
    const int64_t group = all_heads_ / type_.getHeads();
    while (group % heads_ != 0) --heads_;
    // Half the registers hold sums.
    vectors_ = static_cast<int>(llvm::bit_floor<unsigned>(target_.registers / 2 / heads_));
    vectors_ = std::min<int>(vectors_, kPageTokens / target_.lanes);

    // Neighbouring items are rows of the same heads, and find their pages in the cache.
    const Val row = frame.item() % frame.rows();
    const Val first_head = frame.item() / frame.rows() * heads_;
    const auto head_bytes = [&](mlir::Type type) { return ir::HasKeys(type) ? frame.keys() * 4 : Val(head_dim_ * 4); };
    input_stride_ = head_bytes(op->getOperand(0).getType());
    output_stride_ = head_bytes(op->getResult(0).getType());
    input_ = frame.ArgumentRow(op->getOperand(0), row) + first_head * input_stride_;
    output_ = frame.ResultRow(0, row) + first_head * output_stride_;
    head_offset_ = first_head / group * layout_.head_bytes;
    position_ = LoadIndex(frame.ArgumentRow(op->getOperand(2), row));
    sequence_ = LoadIndex(frame.ArgumentRow(op->getOperand(3), row));
    oldest_ = FirstVisibleKey(position_, type_.getWindow());
  }

  Grid grid() const { return {.rows_per_item = 1, .items_per_block = all_heads_ / heads_}; }

  void EmitScores() {
    For(0, output_stride_ * heads_, kRowLanes * 4, [&](Val at) { Store(output_ + at, Spread(F32(kRowLanes), 0)); });
    OverPages({}, [&](Val first_key, Val page, Vals none) {
      MultiplyKeys(page, output_ + first_key * 4, output_stride_);
      For(first_key, first_key + kPageTokens, kRowLanes, [&](Val key) {
        for (int h = 0; h < heads_; ++h) {
          const Val at = output_ + output_stride_ * h + key * 4;
          const Val visible = AreVisible(key, position_, type_.getWindow());
          Store(at, Select(visible, Load(F32(kRowLanes), at), 0));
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
  Vals OverPages(const Vals& initial, llvm::function_ref<Vals(Val first_key, Val page, Vals carried)> body) const {
    const Val begin = oldest_ - oldest_ % kPageTokens;
    return Fold(begin, position_ + 1, kPageTokens, initial, [&](Val first_key, Vals carried) {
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

  // For each head, the sum over i of factors[head][i] * matrix[i][...], as [head][vector].
  Vals Multiply(Val begin, Val end, Val factors, Val factor_stride, Val matrix, int64_t matrix_width, int vectors,
                int lanes) const {
    return Fold(begin, end, 1, Vals(heads_ * vectors, Spread(F32(lanes), 0)), [&](Val i, Vals sums) {
      const Val line = matrix + i * (matrix_width * layout_.element_bytes);
      Vals x;
      for (int h = 0; h < heads_; ++h) x.push_back(Load(F32(), factors + factor_stride * h + i * 4));
      for (int v = 0; v < vectors; ++v) {
        const Val stored = LoadFloats(target_, layout_.format, lanes, line + v * lanes * layout_.element_bytes);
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
      const Val keys = page + key * layout_.element_bytes;
      const Vals sums = Multiply(0, head_dim_, input_, input_stride_, keys, kPageTokens, vectors_, lanes);
      for (int i = 0; i < std::ssize(sums); ++i) {
        Store(scores + score_stride * (i / vectors_) + key * 4 + i % vectors_ * lanes * 4, sums[i]);
      }
    });
  }

  // Weighs the page's visible values by `shares`, and merges the sums into the output.
  void MultiplyValues(Val first_key, Val page, Val shares, Val share_stride,
                      llvm::function_ref<Val(int head, Val earlier, Val sum)> merge) const {
    const Val begin = Max(oldest_ - first_key, 0);
    const Val end = Min(position_ + 1 - first_key, kPageTokens);
    const auto emit_tile = [&](Val first, int vectors, int lanes) {
      const Val values = page + layout_.values_at + first * layout_.element_bytes;
      const Vals sums = Multiply(begin, end, shares, share_stride, values, head_dim_, vectors, lanes);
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
      score = Select(AreVisible(first_key + key, position_, type_.getWindow()), score, kMinusInfinity);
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
  PageLayout layout_;
  int64_t head_dim_;
  int64_t all_heads_;
  int heads_ = kMaxHeadsPerItem;
  int vectors_ = 0;
  Val input_, input_stride_, output_, output_stride_;  // Of this item's heads.
  Val head_offset_;                                    // In a page.
  Val position_, sequence_, oldest_;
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
