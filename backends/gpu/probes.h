// The shaders of backends/kernel/probes.h.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

Launch EmitFillProbe(Workgroup& workgroup);
Launch EmitReadProbe(Workgroup& workgroup);
Launch EmitFloatProbe(Workgroup& workgroup);

// On a GPU without integer dot products or cooperative matrices, these two multiply floats.
Launch EmitIntegerProbe(Workgroup& workgroup);
Launch EmitMatrixProbe(Workgroup& workgroup);

}  // namespace gemcut::gpu
