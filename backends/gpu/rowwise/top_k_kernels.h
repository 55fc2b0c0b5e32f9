// Top-k on the GPU, so that a step need not copy every logit to the host.
//
// One launch finds the highest of each of 1024 interleaved groups of tokens. The k-th highest of those is no higher
// than the k-th highest logit, and seldom much lower, so a second launch lists the logits that reach it.
#pragma once

#include "backends/gpu/simt/frame.h"
#include "backends/kernel/program.h"

namespace gemcut::gpu {

// The number of logits in a row, if the entry point's are sampled from and a GPU makes them, and otherwise 0.
int64_t TopKVocabulary(mlir::func::FuncOp entry);

std::string TopKKernelName(int64_t vocabulary);
Launch EmitGroupMaxima(Workgroup& workgroup, int64_t vocabulary);
Launch EmitTopKList(Workgroup& workgroup, int64_t vocabulary);

// Adds the dispatch of that kernel, and its buffers.
void AddTopKDispatch(int64_t vocabulary, const Program& program, schema::EntryPointT& entry);

}  // namespace gemcut::gpu
