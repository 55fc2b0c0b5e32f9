// Reductions across threads. They use shuffles within a subgroup, and shared memory across subgroups or without them.
//
// A cluster is an aligned power of two of consecutive threads, as in SPIR-V's clustered operations. Every thread of the
// workgroup must reach these functions.
#pragma once

#include "backends/gpu/simt/workgroup.h"

namespace gemcut::gpu {

using Combiner = Val (*)(Val, Val);
inline Val Plus(Val a, Val b) { return a + b; }

// Gives each thread the reduction of x over the threads of its cluster that are a multiple of `stride` away. The stride
// is at most 8.
Val ClusterReduce(Workgroup& workgroup, Val x, Combiner combine, int cluster_size, int stride = 1);

// The first stage of ClusterReduce, which needs no barrier if `stride` is 8. It reduces within each span: the part of a
// cluster that lies in one subgroup.
Val ReduceInSpans(Workgroup& workgroup, Val x, Combiner combine, int cluster_size, int stride);
Val Span(const Workgroup& workgroup, int cluster_size);

// The x of thread `thread() ^ distance`, for a distance below 8.
Val ShuffleXor(Workgroup& workgroup, Val x, int distance);

// Calls body(index, in_bounds) for `count` indices, spread over the threads of `items` workgroups. Control flow is
// uniform, so the body may reduce. Threads past the end repeat the last index.
void ForAllUniformly(Workgroup& workgroup, int64_t count, int64_t items,
                     llvm::function_ref<void(Val i, Val in_bounds)> body);

// A sort key: floats order as these i32s do, with both zeros equal and NaN at either end.
Val OrderOf(Val x);
Val FloatOfOrder(Val order);

}  // namespace gemcut::gpu
