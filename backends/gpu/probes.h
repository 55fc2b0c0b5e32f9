// The shaders of backends/kernel/probes.h.
#pragma once

#include "backends/gpu/simt/frame.h"

namespace gemcut::gpu {

Launch EmitFillProbe(Workgroup& workgroup);
Launch EmitReadProbe(Workgroup& workgroup);
Launch EmitFloatProbe(Workgroup& workgroup);

// Without the abilities for these two, they multiply floats.
Launch EmitIntegerProbe(Workgroup& workgroup);
Launch EmitMatrixProbe(Workgroup& workgroup);

}  // namespace gemcut::gpu
