#include "backends/gpu/simt/teams.h"

namespace gemcut::gpu {
namespace {

constexpr int kLeastSubgroup = 8;
constexpr int kLargestSubgroup = 64;

// Shows every thread's x to `read`, which takes them by the number of the thread.
Val Publish(Workgroup& workgroup, Val x, llvm::function_ref<Val(llvm::function_ref<Val(Val thread)> of)> read) {
  const Memory board = workgroup.Shared("board", workgroup.threads());
  board.Store(workgroup.thread(), {x});
  workgroup.Barrier();
  const Val result = read([&](Val thread) { return Bitcast(x.type(), board.Word(thread)); });
  workgroup.Barrier();
  return result;
}

// Over the threads of the team that are `step` apart.
Val CombineThroughMemory(Workgroup& workgroup, Val x, Combiner combine, int team, int stride, Val step) {
  const Val first = (workgroup.thread() & -team) + workgroup.thread() % stride;
  return Publish(workgroup, x, [&](auto of) {
    return Fold(step, team, step, {of(first)},
                [&](Val i, Vals so_far) { return Vals{combine(so_far[0], of(first + i))}; })[0];
  });
}

}  // namespace

Val Span(const Workgroup& workgroup, int team) {
  return workgroup.abilities().subgroups ? Min(workgroup.SubgroupSize(), team) : I32(std::min(kLeastSubgroup, team));
}

Val CombineInSpans(Workgroup& workgroup, Val x, Combiner combine, int team, int stride) {
  if (!workgroup.abilities().subgroups) {
    const int span = std::min(kLeastSubgroup, team);
    return stride >= span ? x : CombineThroughMemory(workgroup, x, combine, span, stride, stride);
  }
  const int known = workgroup.abilities().subgroup_size;
  for (int distance = stride; distance < std::min(team, known != 0 ? known : kLargestSubgroup); distance *= 2) {
    const auto both = [&] { return Vals{combine(x, workgroup.Shuffle(x, distance))}; };
    x = (distance < std::max(kLeastSubgroup, known) ? both()
                                                    : Provided(distance < workgroup.SubgroupSize(), both, {x}))[0];
  }
  return x;
}

Val Combine(Workgroup& workgroup, Val x, Combiner combine, int team, int stride) {
  x = CombineInSpans(workgroup, x, combine, team, stride);
  if (team <= std::max(kLeastSubgroup, workgroup.abilities().subgroup_size)) return x;
  const Val span = Span(workgroup, team);
  return Provided(span < team, [&] { return Vals{CombineThroughMemory(workgroup, x, combine, team, stride, span)}; },
                  {x})[0];
}

Val Exchange(Workgroup& workgroup, Val x, int distance) {
  if (workgroup.abilities().subgroups) return workgroup.Shuffle(x, distance);
  return Publish(workgroup, x, [&](auto of) { return of(workgroup.thread() ^ distance); });
}

void ForAllTogether(Workgroup& workgroup, int64_t count, int64_t items,
                    llvm::function_ref<void(Val i, Val is_real)> body) {
  For(items == 1 ? 0 : workgroup.item() * workgroup.threads(), count, items * workgroup.threads(), [&](Val first) {
    const Val i = first + workgroup.thread();
    body(Min(i, count - 1), i < count);
  });
}

Val OrderOf(Val x) {
  const Val bits = AsBits(x);
  return Select(bits < 0, 0 - (bits & INT32_MAX), bits);
}

Val FloatOfOrder(Val order) { return AsFloat(Select(order < 0, (0 - order) | INT32_MIN, order)); }

}  // namespace gemcut::gpu
