// The matmul microkernel on Arm, for rows of q8 or i8.
#pragma once

#include "backends/cpu/matmul/matmul_steps.h"

namespace gemcut::cpu {

std::unique_ptr<MatmulStep> NeonStepFor(const Target& target, mlir::Type input, const Encoding& weights);

}  // namespace gemcut::cpu
