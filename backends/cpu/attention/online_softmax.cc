#include "backends/cpu/attention/online_softmax.h"

#include "backends/kernel/math.h"

namespace gemcut::cpu {

using kernel::Broadcast;
using kernel::F32;
using kernel::For;

OnlineSoftmax OnlineSoftmax::From(Val head) const {
  return {*target_, head_dim_, accumulators_ + head * (head_dim_ * 4), stats_ + head * kStatsBytes};
}

void OnlineSoftmax::SetStats(Val max, Val denominator) const {
  Store(stats_, max);
  Store(stats_ + 4, denominator);
}

void OnlineSoftmax::UpdateAccumulators(llvm::function_ref<Val(Val sum, Val i)> update) const {
  ForEachVector(head_dim_, target_->lanes,
                [&](Val i, int lanes) { StoreAt(accumulators_, i, update(LoadAt(accumulators_, i, lanes), i)); });
}

void OnlineSoftmax::Clear(Val heads) const {
  For("head", 0, heads, 1, [&](Val head) {
    const OnlineSoftmax one = From(head);
    one.SetStats(Broadcast(F32(), kMinusInfinity), Broadcast(F32(), 0));
    one.UpdateAccumulators([](Val sum, Val /*i*/) { return Broadcast(sum.type(), 0); });
  });
}

OnlineSoftmax::Factors OnlineSoftmax::MergeStats(Val more_max, Val more_denominator) const {
  const Val earlier_max = running_max();
  const Val new_max = Max(earlier_max, more_max);
  // One exp serves both.
  const Val both = Shuffle(Broadcast(F32(1), earlier_max), Broadcast(F32(1), more_max), 4, [](int i) { return i % 2; });
  const Val exps = Exp(both - new_max);
  const Factors factors = {Lane(exps, 0), Lane(exps, 1)};
  SetStats(new_max, Merged(factors, denominator(), more_denominator));
  return factors;
}

OnlineSoftmax::Factors OnlineSoftmax::MergeStatsOfHeads(Val more_max, Val more_denominator) const {
  const int heads = more_max.lanes();
  const Val stats = Load(F32(2 * heads), stats_);
  const auto field = [&](int index) { return Shuffle(stats, stats, heads, [&](int i) { return 2 * i + index; }); };
  const Val earlier_max = field(0);
  const Val new_max = Max(earlier_max, more_max);
  const Factors factors = {Exp(earlier_max - new_max), Exp(more_max - new_max)};
  const Val new_denominator = Merged(factors, field(1), more_denominator);
  Store(stats_, Shuffle(new_max, new_denominator, 2 * heads, [&](int i) { return i / 2 + i % 2 * heads; }));
  return factors;
}

Val OnlineSoftmax::Merged(const Factors& factors, Val earlier_sum, Val more) const {
  return MultiplyAdd(*target_, more, factors.more, earlier_sum * factors.earlier);
}

void OnlineSoftmax::Add(const OnlineSoftmax& more, Val heads) const {
  For("head", 0, heads, 1, [&](Val head) {
    const OnlineSoftmax into = From(head);
    const OnlineSoftmax from = more.From(head);
    // This tests the bits, so that a NaN counts as having keys.
    kernel::If(ZeroExtend(kernel::Int(64), Bitcast(kernel::Int(32), from.denominator())) > 0, [&] {
      const Factors factors = into.MergeStats(from.running_max(), from.denominator());
      into.UpdateAccumulators(
          [&](Val sum, Val i) { return Merged(factors, sum, LoadAt(from.accumulators_, i, sum.lanes())); });
    });
  });
}

void OnlineSoftmax::Finish(Val heads) const {
  For("head", 0, heads, 1, [&](Val head) {
    const OnlineSoftmax one = From(head);
    const Val factor = 1 / one.denominator();
    one.UpdateAccumulators([&](Val sum, Val /*i*/) { return sum * factor; });
  });
}

}  // namespace gemcut::cpu
