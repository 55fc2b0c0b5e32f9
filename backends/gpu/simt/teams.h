// Arithmetic across threads: by shuffles within a subgroup, and through shared memory beyond one or without any.
//
// A team is a power of two of consecutive threads, from a multiple of that size. Every thread of the workgroup must
// reach these functions.
#pragma once

#include "backends/gpu/simt/workgroup.h"

namespace gemcut::gpu {

using Combiner = Val (*)(Val, Val);
inline Val Plus(Val a, Val b) { return a + b; }

// Gives each thread the combination of x over those of its team that are a multiple of `stride` away, which is at
// most 8.
Val Combine(Workgroup& workgroup, Val x, Combiner combine, int team, int stride = 1);

// The first half of that, which needs no barrier where `stride` is 8. It combines within each Span() threads.
Val CombineInSpans(Workgroup& workgroup, Val x, Combiner combine, int team, int stride);
Val Span(const Workgroup& workgroup, int team);

// The x of the thread whose number differs in the bits of `distance`, which is below 8.
Val Exchange(Workgroup& workgroup, Val x, int distance);

// Calls body(index, is_real) for `count` indices, dealt to the threads of `items` workgroups. All threads make the same
// calls, so the body may combine; past the end, they repeat the last index.
void ForAllTogether(Workgroup& workgroup, int64_t count, int64_t items,
                    llvm::function_ref<void(Val i, Val is_real)> body);

// Floats order as these i32s do, with both zeros equal and NaN at either end.
Val OrderOf(Val x);
Val FloatOfOrder(Val order);

}  // namespace gemcut::gpu
