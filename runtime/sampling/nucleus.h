// Nucleus (top-p) sampling, by selection instead of sorting.
#pragma once

#include <span>

#include "runtime/sampling/top_k.h"

namespace gemcut {

// The nucleus is the fewest of the likeliest candidates whose weights reach `weight`: at least one, and at most all.
// Gives the id at which its cumulative weight, from the least likely up, exceeds this fraction of its total.
// `candidates` must not be empty, and their scores are weights in (0, 1].
int32_t DrawFromNucleus(std::span<const TokenCandidate> candidates, double weight, double fraction);

}  // namespace gemcut
