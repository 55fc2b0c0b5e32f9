// How much memory keys and values take.
#pragma once

#include <cstdint>

namespace gemcut {

// Counts every page that has been written, since a freed page stays resident until it is used again.
struct CacheBytes {
  int64_t global = 0;
  int64_t sliding = 0;
};

}  // namespace gemcut
