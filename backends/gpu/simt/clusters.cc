#include "backends/gpu/simt/clusters.h"

namespace gemcut::gpu {
namespace {

constexpr int kMinSubgroup = 8;
constexpr int kMaxSubgroup = 64;

// Stores every thread's x in shared memory, and lets `read` load any of them by thread index.
Val Publish(Workgroup& workgroup, Val x, llvm::function_ref<Val(llvm::function_ref<Val(Val thread)> of)> read) {
  const Memory board = workgroup.Shared("board", workgroup.threads());
  board.Store(workgroup.thread(), {x});
  workgroup.Barrier();
  const Val result = read([&](Val thread) { return Bitcast(x.type(), board.Word(thread)); });
  workgroup.Barrier();
  return result;
}

// Reduces over the threads of the cluster that are `step` apart.
Val ReduceThroughMemory(Workgroup& workgroup, Val x, Combiner combine, int cluster_size, int stride, Val step) {
  const Val first = (workgroup.thread() & -cluster_size) + workgroup.thread() % stride;
  return Publish(workgroup, x, [&](auto of) {
    return Fold("member", step, cluster_size, step, {of(first)},
                [&](Val i, Vals so_far) { return Vals{combine(so_far[0], of(first + i))}; })[0];
  });
}

}  // namespace

Val Span(const Workgroup& workgroup, int cluster_size) {
  return workgroup.capabilities().subgroups ? Min(workgroup.SubgroupSize(), cluster_size)
                                            : I32(std::min(kMinSubgroup, cluster_size));
}

Val ReduceInSpans(Workgroup& workgroup, Val x, Combiner combine, int cluster_size, int stride) {
  if (!workgroup.capabilities().subgroups) {
    const int span = std::min(kMinSubgroup, cluster_size);
    return stride >= span ? x : ReduceThroughMemory(workgroup, x, combine, span, stride, stride);
  }
  const int known = workgroup.capabilities().subgroup_size;
  for (int distance = stride; distance < std::min(cluster_size, known != 0 ? known : kMaxSubgroup); distance *= 2) {
    const auto both = [&] { return Vals{combine(x, workgroup.Shuffle(x, distance))}; };
    x = (distance < std::max(kMinSubgroup, known) ? both() : IfElse(distance < workgroup.SubgroupSize(), both, {x}))[0];
  }
  return x;
}

Val ClusterReduce(Workgroup& workgroup, Val x, Combiner combine, int cluster_size, int stride) {
  x = ReduceInSpans(workgroup, x, combine, cluster_size, stride);
  if (cluster_size <= std::max(kMinSubgroup, workgroup.capabilities().subgroup_size)) return x;
  const Val span = Span(workgroup, cluster_size);
  return IfElse(span < cluster_size,
                [&] { return Vals{ReduceThroughMemory(workgroup, x, combine, cluster_size, stride, span)}; }, {x})[0];
}

Val ShuffleXor(Workgroup& workgroup, Val x, int distance) {
  if (workgroup.capabilities().subgroups) return workgroup.Shuffle(x, distance);
  return Publish(workgroup, x, [&](auto of) { return of(workgroup.thread() ^ distance); });
}

void ForAllUniformly(Workgroup& workgroup, int64_t count, int64_t items,
                     llvm::function_ref<void(Val i, Val in_bounds)> body) {
  For("item", items == 1 ? 0 : workgroup.item() * workgroup.threads(), count, items * workgroup.threads(),
      [&](Val first) {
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
