// What random weights are made of, in any encoding.
#pragma once

#include <vector>

#include "ir/encodings/encoding.h"

namespace gemcut {

// Two sets of stored rows that differ only in their codes. Taking each bit from either one at random gives normal
// numbers of mean 0, and leaves the exponent of each row's largest magnitude as it is.
struct RowBounds {
  std::vector<std::byte> low, high;
};

// The weights then have the root mean square NearestRms(encoding, rms).
RowBounds BoundsOfRandomRows(const Encoding& encoding, float rms, int64_t rows, int64_t columns);

// Floats come within a factor of 1.5. An encoding without a scale has only its codes' own.
float NearestRms(const Encoding& encoding, float rms);

}  // namespace gemcut
