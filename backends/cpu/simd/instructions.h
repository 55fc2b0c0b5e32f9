// The few operations whose code differs between targets.
#pragma once

#include <array>

#include "backends/cpu/simd/target.h"
#include "backends/kernel/expression.h"
#include "ir/encodings/encoding.h"

namespace gemcut::cpu {

using kernel::Val;
using kernel::Vals;

// The same bits, as a vector of i8 or of i16.
Val AsByteLanes(Val vector);
Val AsShortLanes(Val words);

// The sum of the two i16 in each i32.
Val SumHalves(Val words);

// Keeps LLVM from reordering this accumulator's update with the others'. Left to itself, it finishes one sum of a tile
// before it starts the next, or starts too many at once, and spills registers.
Val Pinned(const Target& target, Val accumulator);

// a * b + c, rounded once where the target can.
Val MultiplyAdd(const Target& target, Val a, Val b, Val c);

// LoadFloats widens `lanes` floats of any format but E4M3 to f32. ToStored narrows f32 to f32 or f16.
Val LoadFloats(const Target& target, FloatFormat format, int lanes, Val address);
Val ToStored(const Target& target, FloatFormat format, Val values);

// Reads E4M3 bytes as f16s, and so gives f32s that are kE4M3OverHalf times too small. It is quicker where no byte can
// be a NaN.
Val E4M3AsHalves(const Target& target, Val bytes, bool may_be_nan);

// Replaces each byte of an i32 or a vector of them, which must be below 16, by its entry in the table.
Val LookUpBytes(const Target& target, const std::array<uint8_t, 16>& table, Val words);

}  // namespace gemcut::cpu
