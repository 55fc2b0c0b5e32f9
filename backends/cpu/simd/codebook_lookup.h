// Looks entries up in a codebook, in the way that suits each target.
#pragma once

#include "backends/cpu/simd/instructions.h"
#include "ir/encodings/codebook.h"

namespace gemcut::cpu {

// A kernel::RecordReader::LookUpPair, for an i32 or a register of them.
Val LookUpEntries(const Target& target, const Codebook& codebook, Val first, Val second);

}  // namespace gemcut::cpu
