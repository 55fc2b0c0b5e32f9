// The reductions that a workgroup computes before any element of a row is needed.
#include <bit>
#include <limits>

#include "backends/gpu/formats/weight_reader.h"
#include "backends/gpu/rowwise/row_values.h"
#include "backends/gpu/simt/clusters.h"
#include "backends/kernel/math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut::gpu {

void RowValues::Prepare(mlir::Operation* op) {
  llvm::TypeSwitch<mlir::Operation*>(op)
      .Case([&](ir::MeanOp mean) {
        Bind(mean, OverHeads(mean.getInput(), [&](Val i) { return At(mean.getInput(), i); }, [](Val x) { return x; }));
      })
      .Case([&](ir::NormOpInterface norm) { PrepareNorm(norm); })
      .Case([&](ir::SoftmaxOp softmax) { PrepareSoftmax(softmax); })
      .Case([&](ir::RouteOp route) { PrepareRoute(route); })
      .Case([&](ir::GatherOp gather) { PrepareGather(gather); });
}

RowValues::Formula RowValues::OverHeads(mlir::Value value, const Formula& term,
                                        llvm::function_ref<Val(Val mean)> finish) const {
  const int64_t heads = ir::HeadCount(value.getType());
  const int64_t width = Frame::Count(value);
  const int cluster_size = std::max(8, frame_.threads() / static_cast<int>(std::bit_ceil<uint64_t>(heads)));
  const Val member = frame_.thread() % cluster_size;
  // A thread loads whole quads, and several at once, so that it waits for memory only once in most rows.
  const int lanes = width % 4 == 0 ? 4 : 1;
  const int64_t items = width / lanes;
  const int64_t batch = std::min<int64_t>(CeilDiv(items, cluster_size), 4);
  const auto reduce = [&](Val head) {
    const Val sum = FoldOne("item", member, items, cluster_size * batch, Float(0), [&](Val first, Val so_far) {
      for (int64_t b = 0; b < batch; ++b) {
        const Val item = first + b * cluster_size;
        const Val start = head * width + Min(item, items - 1) * lanes;
        Val more = term(start + 0);
        for (int i = 1; i < lanes; ++i) more = more + term(start + i);
        so_far = so_far + Select(item < items, more, 0);
      }
      return so_far;
    });
    return finish(ClusterReduce(frame_, sum, Plus, cluster_size) / width);
  };
  if (heads == 1) return [result = reduce(I32(0))](Val /*head*/) { return result; };

  const Memory results = frame_.NewShared("results", heads);
  ForAllUniformly(frame_, heads * cluster_size, 1, [&](Val i, Val in_bounds) {
    const Val head = i / cluster_size;
    const Val result = reduce(head);
    If(in_bounds & Equal(member, 0), [&] { results.Store(head, {result}); });
  });
  frame_.Barrier();
  return [results](Val head) { return results.Float(head); };
}

void RowValues::PrepareNorm(ir::NormOpInterface op) {
  const mlir::Value input = op.getInput(), gain = op.getGain(), bias = op.getBias();
  const int64_t width = Frame::Count(input);
  Formula centred = [=, this](Val i) { return At(input, i); };
  if (mlir::isa<ir::LayerNormOp>(op)) {
    centred = [=, this, mean = OverHeads(input, centred, [](Val x) { return x; })](Val i) {
      const Val x = At(input, i);
      return x - mean(i / width);
    };
  }
  const auto square = [&](Val i) {
    const Val x = centred(i);
    return x * x;
  };
  const Formula factor = OverHeads(input, square, [&](Val mean) { return 1 / Sqrt(mean + op.epsilon()); });
  Bind(op->getResult(0), [=, this](Val i) {
    const Val column = ir::HeadCount(input.getType()) == 1 ? i : i % width;
    Val y = centred(i);
    y = y * factor(i / width);
    if (gain) y = y * At(gain, column);
    return bias ? y + At(bias, column) : y;
  });
}

// A workgroup has one head of scores.
void RowValues::PrepareSoftmax(ir::SoftmaxOp op) {
  const mlir::Value input = op.getInput();
  const Val start = frame_.item() * frame_.keys();
  const auto over_keys = [&](double initial, Combiner combine, const Formula& term) {
    const Vals own = Fold("key", frame_.thread(), frame_.keys(), frame_.threads(), {Float(initial)},
                          [&](Val key, Vals so_far) { return Vals{combine(so_far[0], term(start + key))}; });
    return ClusterReduce(frame_, own[0], combine, frame_.threads());
  };
  const Val highest = over_keys(std::numeric_limits<float>::lowest(), kernel::Max, [&](Val i) { return At(input, i); });
  const Formula exponential = [=, this](Val i) { return Exp(At(input, i) - highest); };
  Bind(op, [exponential, total = over_keys(0, Plus, exponential)](Val i) { return exponential(i) / total; });
}

// Top-k by selection. Each iteration finds the best expert among those that rank below the last one chosen.
void RowValues::PrepareRoute(ir::RouteOp op) {
  struct Candidate {
    static Candidate From(const Vals& flat) { return {flat[0], flat[1]}; }
    Val order;  // The score's sort key.
    Val expert;
  };
  const int64_t experts = Frame::Count(op.getScores());
  const int64_t chosen = Frame::Count(op.getChoices());
  const Memory choices = frame_.NewShared("choices", chosen);
  const Memory scores = frame_.NewShared("scores", chosen);
  Fold("choice", 0, chosen, 1, {I32(INT32_MAX), I32(-1)}, [&](Val choice, const Vals& carried) {
    const Candidate last = Candidate::From(carried);
    const auto consider = [&](Val expert, const Vals& so_far) {
      const Candidate best = Candidate::From(so_far);
      const Val order = OrderOf(At(op.getScores(), expert));
      const Val is_later = expert > last.expert;
      const Val ties = Equal(order, last.order) & is_later;
      const Val is_left = (order < last.order) | ties;
      const Val is_better = (order > best.order) & is_left;
      return Vals{Select(is_better, order, best.order), Select(is_better, expert, best.expert)};
    };
    const Candidate own =
        Candidate::From(Fold("expert", frame_.thread(), experts, frame_.threads(), {I32(INT32_MIN), I32(0)}, consider));
    const Val order = ClusterReduce(frame_, own.order, kernel::Max, frame_.threads());
    const Val expert =
        ClusterReduce(frame_, Select(Equal(own.order, order), own.expert, experts), kernel::Min, frame_.threads());
    If(Equal(frame_.thread(), 0), [&] {
      choices.Store(choice, {expert});
      scores.Store(choice, {FloatOfOrder(order)});
    });
    return Vals{order, expert};
  });
  frame_.Barrier();
  const Formula exponential = [scores, highest = scores.Float(0)](Val i) { return Exp(scores.Float(i) - highest); };
  const Val total =
      Fold("choice", 0, chosen, 1, {Float(0)}, [&](Val i, Vals sum) { return Vals{sum[0] + exponential(i)}; })[0];
  Bind(op.getChoices(), [choices](Val i) { return choices.Word(i); });
  Bind(op.getShares(), [=](Val i) { return exponential(i) / total; });
}

void RowValues::PrepareGather(ir::GatherOp op) {
  Matrix table(frame_, op.getTable());
  table.LoadTable();
  Bind(op, [this, table, ids = mlir::Value(op.getIds())](Val index) {
    const Val id = At(ids, index / table.layout().columns);
    const Val column = index % table.layout().columns;
    const Subblock subblock(table, id, column / kSubblockInputs);
    return subblock.Weight(column % kSubblockInputs);
  });
}

}  // namespace gemcut::gpu
