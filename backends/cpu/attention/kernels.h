// The CPU's attention. Each function emits one work item's code for the frame's graph, and returns its grid.
#pragma once

#include "backends/cpu/simd/frame.h"

namespace gemcut::cpu {

// One attention or attention_parts.
Grid EmitAttentionKernel(Frame& frame);

// One attention_scores or attention_values.
Grid EmitUnfusedAttentionKernel(Frame& frame);

}  // namespace gemcut::cpu
