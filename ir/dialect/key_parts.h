// How attention divides a row's keys into parts, which threads can reduce side by side.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/artifact/step_constants.h"

namespace gemcut::ir {

// The runs of this many positions are dealt to the parts in turn.
inline constexpr int64_t kKeysPerRun = kPageTokens;

// Enough that one row has 16 pieces of work, but no more than the runs that fill a window. It depends on the cache
// alone, so a row sums in one order whether or not its parts go to different threads.
constexpr int64_t KeyParts(int64_t cache_heads, int64_t window) {
  const int64_t parts = (16 + cache_heads - 1) / cache_heads;
  return window == 0 ? parts : std::min(parts, (window + kKeysPerRun - 1) / kKeysPerRun);
}

// A GPU needs 128 pieces of work. Each part has sums for all of a row's `width` elements, so a wide row gets fewer
// parts, and its heads are dealt out too. A window may reach into one more run.
constexpr int64_t GpuKeyParts(int64_t cache_heads, int64_t window, int64_t width) {
  const int64_t parts = std::min((128 + cache_heads - 1) / cache_heads, std::max<int64_t>(32, (1 << 17) / width));
  return window == 0 ? parts : std::min(parts, (window + 2 * kKeysPerRun - 2) / kKeysPerRun);
}

}  // namespace gemcut::ir
