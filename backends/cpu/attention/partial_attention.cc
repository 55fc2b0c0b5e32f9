#include "backends/cpu/attention/partial_attention.h"

#include <limits>

#include "backends/kernel/math.h"

namespace gemcut::cpu {

using kernel::F32;
using kernel::For;
using kernel::Spread;

PartialAttention PartialAttention::From(Val head) const {
  return {*target_, head_dim_, sums_ + head * (head_dim_ * 4), weights_ + head * kWeightBytes};
}

void PartialAttention::SetWeights(Val highest, Val total) const {
  Store(weights_, highest);
  Store(weights_ + 4, total);
}

void PartialAttention::UpdateSums(llvm::function_ref<Val(Val sum, Val i)> update) const {
  ForEachVector(head_dim_, target_->lanes,
                [&](Val i, int lanes) { StoreAt(sums_, i, update(LoadAt(sums_, i, lanes), i)); });
}

void PartialAttention::Clear(Val heads) const {
  For(0, heads, 1, [&](Val head) {
    const PartialAttention one = From(head);
    one.SetWeights(Spread(F32(), -std::numeric_limits<double>::infinity()), Spread(F32(), 0));
    one.UpdateSums([](Val sum, Val /*i*/) { return Spread(sum.type(), 0); });
  });
}

PartialAttention::Factors PartialAttention::Reweigh(Val more_highest, Val more_total) const {
  const Val earlier_highest = highest();
  const Val new_highest = Max(earlier_highest, more_highest);
  // One exp serves both.
  const Val both =
      Shuffle(Spread(F32(1), earlier_highest), Spread(F32(1), more_highest), 4, [](int i) { return i % 2; });
  const Val exps = Exp(both - new_highest);
  const Factors factors = {Lane(exps, 0), Lane(exps, 1)};
  SetWeights(new_highest, Merged(factors, total(), more_total));
  return factors;
}

Val PartialAttention::Merged(const Factors& factors, Val earlier_sum, Val more) const {
  return MultiplyAdd(*target_, more, factors.more, earlier_sum * factors.earlier);
}

void PartialAttention::Add(const PartialAttention& more, Val heads) const {
  For(0, heads, 1, [&](Val head) {
    const PartialAttention into = From(head);
    const PartialAttention from = more.From(head);
    // The bits, so that a NaN counts as having keys.
    kernel::If(ZeroExtend(kernel::Int(64), Bitcast(kernel::Int(32), from.total())) > 0, [&] {
      const Factors factors = into.Reweigh(from.highest(), from.total());
      into.UpdateSums([&](Val sum, Val i) { return Merged(factors, sum, LoadAt(from.sums_, i, sum.lanes())); });
    });
  });
}

void PartialAttention::Finish(Val heads) const {
  For(0, heads, 1, [&](Val head) {
    const PartialAttention one = From(head);
    const Val factor = 1 / one.total();
    one.UpdateSums([&](Val sum, Val /*i*/) { return sum * factor; });
  });
}

}  // namespace gemcut::cpu
