// The GPU's matmuls. Each function emits one workgroup's code for the frame's graph, and returns its launch.
#pragma once

#include "backends/gpu/matmul/schedule.h"

namespace gemcut::gpu {

// A matrix-vector product and its epilogue, for a few rows that share each load of a weight. With `prepares_input`,
// there is one row, and each workgroup runs the prologue itself.
Launch EmitMatvecKernel(Frame& frame, const MatvecSchedule& schedule, int rows, bool prepares_input);

// A matmul and its epilogue for many rows, tiled through shared memory. Cooperative matrices of floats need
// EmitRowOperands first, and split-K needs EmitSplitSums afterwards.
Launch EmitRowOperands(Frame& frame, MatrixShape::OperandType operands);
Launch EmitTileKernel(Frame& frame, const MatmulSchedule& schedule);
Launch EmitSplitSums(Frame& frame);

}  // namespace gemcut::gpu
