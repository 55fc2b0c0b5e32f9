// Bounds from which random weights can be drawn, in any encoding.
#pragma once

#include <vector>

#include "ir/encodings/encoding.h"

namespace gemcut {

// Two sets of stored rows that differ only in their codes. Taking each bit from either one at random gives normal
// numbers of mean 0, and leaves the exponent of each row's largest magnitude as it is.
struct RowBounds {
  std::vector<std::byte> low, high;
};

// Weights drawn from these bounds have the root mean square NearestRms(encoding, rms).
RowBounds BoundsOfRandomRows(const Encoding& encoding, float rms, int64_t rows, int64_t columns);

// The closest root mean square that the encoding can give. Floats come within a factor of 1.5. An encoding without a
// scale always gives that of its codes.
float NearestRms(const Encoding& encoding, float rms);

}  // namespace gemcut
