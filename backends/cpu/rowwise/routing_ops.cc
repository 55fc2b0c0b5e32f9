// The row-wise ops of a mixture of experts: top-k routing, and the sum of the experts' outputs.
#include <limits>

#include "backends/cpu/rowwise/row_ops.h"
#include "backends/kernel/math.h"

namespace gemcut::cpu {

using kernel::F32;
using kernel::Fold;
using kernel::For;

// Top-k by selection: each choice takes the highest score out of a copy of the scores.
void RowEmitter::EmitRoute(ir::RouteOp op) {
  const int64_t experts = Width(op.getScores());
  const int64_t chosen = Width(op.getChoices());
  const Val scores = frame_.Allocate("scores", experts * 4);
  Copy(op.getScores().getType(), AddressOf(op.getScores()), scores);
  const Val choices = Place(op.getChoices());
  const Val routing_weights = Place(op.getShares());
  For("choice", 0, chosen, 1, [&](Val choice) {
    const Vals best = Fold("expert", 1, experts, 1, {Load(F32(), scores), 0}, [&](Val expert, Vals so_far) {
      const Val score = Load(F32(), scores + expert * 4);
      const Val is_higher = score > so_far[0];
      return Vals{Select(is_higher, score, so_far[0]), Select(is_higher, expert, so_far[1])};
    });
    StoreAt(routing_weights, choice, best[0]);
    Store(choices + choice * 4, Convert(kernel::Int(32), best[1]));
    StoreAt(scores, best[1], kernel::Broadcast(F32(), -std::numeric_limits<double>::infinity()));
  });

  const Val highest = Load(F32(), routing_weights);
  const Val total = Fold("choice", 0, chosen * 4, 4, {kernel::Broadcast(F32(), 0)}, [&](Val at, Vals sum) {
    const Val exponential = Exp(Load(F32(), routing_weights + at) - highest);
    Store(routing_weights + at, exponential);
    return Vals{sum[0] + exponential};
  })[0];
  For("choice", 0, chosen * 4, 4,
      [&](Val at) { Store(routing_weights + at, Load(F32(), routing_weights + at) / total); });
}

void RowEmitter::EmitSumHeads(ir::SumHeadsOp op) {
  const Val input = AddressOf(op.getInput());
  const Val output = Place(op);
  ForEachVector(Width(op), kRowLanes, [&](Val i, int lanes) {
    const auto term = [&](Val head) { return LoadAt(input + head * HeadBytes(op.getInput()), i, lanes); };
    const Vals sum = Fold("head", 1, ir::HeadCount(op.getInput().getType()), 1, {term(0)},
                          [&](Val head, Vals so_far) { return Vals{so_far[0] + term(head)}; });
    StoreAt(output, i, sum[0]);
  });
}

}  // namespace gemcut::cpu
