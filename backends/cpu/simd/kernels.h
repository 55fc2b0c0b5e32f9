// The kinds of CPU kernel. Each emits the body of one work item for the frame's graph, and returns its grid.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// Ops that handle each row alone.
Grid EmitRowKernel(Frame& frame);

// A linear, then its epilogue.
Grid EmitLinearKernel(Frame& frame);

// The same, with each row choosing among experts.
Grid EmitExpertKernel(Frame& frame);

// One attention or attention_parts.
Grid EmitAttentionKernel(Frame& frame);

// One attention_scores or attention_values.
Grid EmitUnfusedAttentionKernel(Frame& frame);

}  // namespace gemcut::cpu
