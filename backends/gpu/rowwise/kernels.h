// The GPU's row-wise shader.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

// The row-wise ops: all of the graph, or those before its linear.
Launch EmitRowKernel(Frame& frame);

}  // namespace gemcut::gpu
