// The kinds of GPU shader. Each emits one workgroup's share of the frame's graph, and says how to launch it.
#pragma once

#include "backends/gpu/schedules.h"

namespace gemcut::gpu {

// The ops that handle each row alone: all of the graph, or those before its linear.
Launch EmitRowKernel(Frame& frame);

// A linear and its epilogue for a few rows, which share each weight as it streams past. With `prepares_input`, there is
// one row, and the workgroup runs the prologue for itself.
Launch EmitVectorKernel(Frame& frame, const VectorSchedule& schedule, int rows, bool prepares_input);

// The same for many rows, through tiles in shared memory. Matrices of floats need the first launch before it, and more
// than one split needs the last after it.
Launch EmitRowFactors(Frame& frame, MatrixShape::Factors factors);
Launch EmitTileKernel(Frame& frame, const MatmulSchedule& schedule);
Launch EmitSplitSums(Frame& frame);

// One attention or attention_parts. Matrices need the first launch before it, and more than one split the last.
Launch EmitQueryFactors(Frame& frame, const AttentionSchedule& schedule, MatrixShape::Factors factors);
Launch EmitMatrixAttention(Frame& frame, const AttentionSchedule& schedule);
Launch EmitThreadAttention(Frame& frame, const AttentionSchedule& schedule);
Launch EmitSplitMerge(Frame& frame);

// A merge_parts and the ops that follow it element by element, in many more threads than a row kernel has.
bool IsMergeKernel(mlir::Block& graph);
Launch EmitMergeKernel(Frame& frame);

// One attention_scores or attention_values.
Launch EmitUnfusedAttentionKernel(Frame& frame);

}  // namespace gemcut::gpu
