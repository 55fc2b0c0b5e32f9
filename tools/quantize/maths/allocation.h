// Gives each matrix the bits that do most good.
#pragma once

#include <vector>

#include "ir/encodings/encoding.h"

namespace gemcut::quantize {

struct Demand {
  int64_t weights;
  double sensitivity;  // What the model loses, for each unit of the matrix's RelativeError.
};

// An encoding of the Ladder for each matrix. Starting from the fewest bits, it takes the step that gains most for each
// byte, for as long as one fits in `bytes`. Only the fewest bits can exceed those.
std::vector<const Encoding*> Allocate(std::span<const Demand> demands, int64_t bytes);

}  // namespace gemcut::quantize
