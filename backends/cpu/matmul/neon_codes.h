// Unpacks integer codes into the signed bytes that Arm's dot products take, with NEON's shifts of single bytes.
#pragma once

#include "backends/cpu/simd/panel_reader.h"

namespace gemcut::cpu {

// How much SignedCodes' bytes exceed the codes' numbers: the zero point, where subtracting it would cost an
// instruction.
int CodeSurplus(const Encoding& encoding);

// A quad of each of the block's four rows, as 16 bytes.
Val SignedCodes(const Target& target, const Encoding& encoding, const BlockReader& block, int quad);

}  // namespace gemcut::cpu
