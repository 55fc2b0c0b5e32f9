// Rounds weights to any encoding of evenly spaced levels and f16 scales, as its description has it.
#pragma once

#include "ir/encodings/encoding.h"

namespace gemcut::blocks {

bool CanFit(const Encoding& encoding);

// Searches each group's scale and offset for the least squared error. A NaN or an infinity spoils the block's scale.
Block FitBlock(const Encoding& encoding, const float* weights);

}  // namespace gemcut::blocks
