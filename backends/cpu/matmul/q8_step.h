// The matmul microkernel for rows of q8, on x86 and in portable code.
#pragma once

#include "backends/cpu/matmul/matmul_steps.h"

namespace gemcut::cpu {

std::unique_ptr<MatmulStep> Q8StepFor(const Target& target, mlir::Type input, const Encoding& weights);

}  // namespace gemcut::cpu
