#include "backends/gpu/probes.h"

#include "backends/gpu/simt/matrices.h"
#include "backends/kernel/probes.h"

namespace gemcut::gpu {
namespace {

constexpr int64_t kStreamingItems = 1024;
constexpr int64_t kQuadsPerItem = probes::kBytes / 16 / kStreamingItems;
constexpr int64_t kMultiplyingItems = 48;
constexpr Launch kMultiplying = {.items = kMultiplyingItems, .work = probes::kProducts / kMultiplyingItems};
constexpr int kSideBySide = 4;
constexpr int kStepsPerRound = 8;

// A store that hardly ever happens, but that keeps a driver from dropping the work.
void Keep(Workgroup& workgroup, int binding, const Vals& words) {
  Val all = I32(0);
  for (const Val word : words) all = all ^ word;
  If(Equal(all, 0x5EED), [&] { workgroup.Buffer(binding).Store(workgroup.thread(), {all}); });
}

// Does each thread's share of the products, in independent chains that `step` advances.
Launch MultiplyInChains(Workgroup& workgroup, int products_per_step, llvm::function_ref<Val(Val word)> step) {
  Vals chains(kSideBySide);
  for (int i = 0; i < kSideBySide; ++i) chains[i] = AsBits(ToFloat(workgroup.thread() + (i + 1)));
  const int64_t rounds = kMultiplying.work / workgroup.threads() / kSideBySide / kStepsPerRound / products_per_step;
  Keep(workgroup, 0, Fold("round", 0, rounds, 1, chains, [&](Val, Vals words) {
         for (int i = 0; i < kSideBySide * kStepsPerRound; ++i) words[i % kSideBySide] = step(words[i % kSideBySide]);
         return words;
       }));
  return kMultiplying;
}

}  // namespace

Launch EmitFillProbe(Workgroup& workgroup) {
  For("quad", workgroup.thread(), kQuadsPerItem, workgroup.threads(), [&](Val quad) {
    workgroup.Buffer(0).Store(workgroup.item() * kQuadsPerItem + quad, Vals(4, quad * 0x1F123BB5));
  });
  return {.items = kStreamingItems, .work = kQuadsPerItem};
}

Launch EmitReadProbe(Workgroup& workgroup) {
  Keep(workgroup, 1,
       Fold("quad", workgroup.thread(), kQuadsPerItem, workgroup.threads(), Vals(4, I32(0)), [&](Val quad, Vals sums) {
         const Vals words = workgroup.Buffer(0).Words(4, workgroup.item() * kQuadsPerItem + quad);
         for (int i = 0; i < 4; ++i) sums[i] = sums[i] + words[i];
         return sums;
       }));
  return {.items = kStreamingItems, .work = kQuadsPerItem};
}

Launch EmitFloatProbe(Workgroup& workgroup) {
  const Val factor = 1 / ToFloat(workgroup.rows() + 1);
  return MultiplyInChains(workgroup, 1,
                          [&](Val word) { return AsBits(FusedMultiplyAdd(AsFloat(word), factor, factor)); });
}

Launch EmitIntegerProbe(Workgroup& workgroup) {
  if (!workgroup.capabilities().integer_dot) return EmitFloatProbe(workgroup);
  const Val bytes = workgroup.rows() * 0x01030507;
  return MultiplyInChains(workgroup, 4, [&](Val word) { return word + workgroup.Dot4(word, bytes); });
}

Launch EmitMatrixProbe(Workgroup& workgroup) {
  if (!workgroup.capabilities().matrices) return EmitFloatProbe(workgroup);
  const CoopMatrices matrices(workgroup);
  const int subgroups = workgroup.threads() / workgroup.capabilities().subgroup_size;
  const int stride = matrices.WordsOf(matrices.k) / 4;  // These count items of four words.
  const int operand_items = kSideBySide * std::max(matrices.m, matrices.n) * stride;
  const int result_items = matrices.m * matrices.n / 4;
  const Memory operands = workgroup.Shared("factors", operand_items, 4);
  const Memory results = workgroup.Shared("results", subgroups * result_items, 4);
  For("item", workgroup.thread(), operand_items, workgroup.threads(), [&](Val item) {
    operands.Store(item,
                   PackOperands(workgroup, matrices.operands, Vals(128 / matrices.bits(), 1 / ToFloat(item + 1))));
  });
  workgroup.Barrier();
  const Val right = matrices.LoadRight({operands, I32(0), stride});
  Vals left(kSideBySide);
  for (int i = 0; i < kSideBySide; ++i) left[i] = matrices.LoadLeft({operands, I32(i * matrices.m * stride), stride});
  const int64_t rounds = kMultiplying.work / subgroups / kSideBySide / (matrices.m * matrices.n * matrices.k);
  const Vals sums = Fold("round", 0, rounds, 1, Vals(kSideBySide, matrices.Zeros()), [&](Val, Vals carried) {
    for (int i = 0; i < kSideBySide; ++i) carried[i] = CoopMatrices::MultiplyAdd(left[i], right, carried[i]);
    return carried;
  });
  Val total = sums.front();
  for (const Val more : llvm::drop_begin(sums)) total = CoopMatrices::Add(total, more);
  CoopMatrices::Store({results, workgroup.subgroup() * result_items, matrices.n / 4}, total);
  workgroup.Barrier();
  Keep(workgroup, 0, {results.Words(4, workgroup.thread() % (subgroups * result_items)).front()});
  return kMultiplying;
}

}  // namespace gemcut::gpu
