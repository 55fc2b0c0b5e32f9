// The GPU's attention. Each function emits one workgroup's code for the frame's graph, and returns its launch.
#pragma once

#include "backends/gpu/attention/schedule.h"

namespace gemcut::gpu {

// One attention or attention_parts. Cooperative matrices need EmitQueryOperands first, and an attention that is split
// at launch needs EmitSplitMerge afterwards.
Launch EmitQueryOperands(Frame& frame, const AttentionSchedule& schedule, MatrixShape::OperandType operands);
Launch EmitMatrixAttention(Frame& frame, const AttentionSchedule& schedule);
Launch EmitThreadAttention(Frame& frame, const AttentionSchedule& schedule);
Launch EmitSplitMerge(Frame& frame);

// A merge_parts and the elementwise ops after it, in many more threads than a row kernel has.
bool IsMergeKernel(mlir::Block& graph);
Launch EmitMergeKernel(Frame& frame);

// One attention_scores or attention_values.
Launch EmitUnfusedAttentionKernel(Frame& frame);

}  // namespace gemcut::gpu
