// How much parallel work each device needs, and how many splits of the keys flash decoding makes to provide it.
// KV pages are assigned to the splits round-robin.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/artifact/step_constants.h"

namespace gemcut::ir {

// A large GPU is busy from this many workgroups on.
inline constexpr int64_t kWorkgroupsToFillGpu = 128;

// Enough splits that one row has 16 work items, but no more than the pages in a window. The count depends only on the
// cache, so a row is summed in the same order whether or not its splits go to different threads.
constexpr int64_t KeySplits(int64_t cache_heads, int64_t window) {
  const int64_t splits = (16 + cache_heads - 1) / cache_heads;
  return window == 0 ? splits : std::min(splits, (window + kPageTokens - 1) / kPageTokens);
}

// Enough splits to fill a GPU. Each split stores accumulators for all of a row's `width` elements, so a wide row gets
// fewer splits, and its heads go to different workgroups instead. A window may reach into one more page.
constexpr int64_t GpuKeySplits(int64_t cache_heads, int64_t window, int64_t width) {
  const int64_t splits =
      std::min((kWorkgroupsToFillGpu + cache_heads - 1) / cache_heads, std::max<int64_t>(32, (1 << 17) / width));
  return window == 0 ? splits : std::min(splits, (window + 2 * kPageTokens - 2) / kPageTokens);
}

}  // namespace gemcut::ir
