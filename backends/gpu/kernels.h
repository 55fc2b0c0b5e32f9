// The kinds of GPU shader. Each emits one workgroup's share of the frame's graph, and says how to launch it.
#pragma once

#include "backends/gpu/frame.h"

namespace gemcut::gpu {

// The ops that handle each row alone: all of the graph, or those before its linear.
Launch EmitRowKernel(Frame& frame);

// A linear and its epilogue for a few rows, which share each weight as it streams past. With `prepares_input`, there is
// one row, and the workgroup runs the prologue for itself.
Launch EmitVectorKernel(Frame& frame, int rows, bool prepares_input);

// The same for many rows, through tiles in shared memory. It uses the best of the frame's abilities that suit it.
Launch EmitTileKernel(Frame& frame);

// One attention or attention_parts, for one row or as many as fit.
Launch EmitAttentionKernel(Frame& frame, bool many_rows);
bool AttentionSuitsMatrices(mlir::Operation* op, const Abilities& abilities);

// One attention_scores or attention_values.
Launch EmitUnfusedAttentionKernel(Frame& frame);

}  // namespace gemcut::gpu
