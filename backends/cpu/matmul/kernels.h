// The CPU's matmuls. Each function emits one work item's code for the frame's graph, and returns its grid.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// A linear, then its epilogue.
Grid EmitLinearKernel(Frame& frame);

// A mixture-of-experts linear, then its epilogue.
Grid EmitExpertKernel(Frame& frame);

}  // namespace gemcut::cpu
