// Unpacks integer codes into the signed bytes that Arm's dot products take, with NEON's shifts of single bytes.
#pragma once

#include "backends/cpu/simd/panel_reader.h"

namespace gemcut::cpu {

inline Val AsBytes(Val words) { return Bitcast(Int(8, 16), words); }

// How much higher than a code's number its byte is: the zero point, where taking that off would cost an instruction.
int CodeSurplus(const Encoding& encoding);

// A quad of each of the block's four rows, as 16 bytes.
Val SignedCodes(const Target& target, const Encoding& encoding, const BlockReader& block, int quad);

}  // namespace gemcut::cpu
