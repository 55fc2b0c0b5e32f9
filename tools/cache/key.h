// Decides which entry of the cache a request belongs to, and whether that entry is still good.
#pragma once

#include <string>
#include <string_view>

#include "tools/cache/compile_cache.h"

namespace gemcut {

struct CacheKey {
  std::string name;   // From the checkpoint's place and the flags: "gemma-3-1b-it-1f0c9a7be3d2". Has no dot.
  std::string state;  // From the compiler and the files that it reads. An entry in another state is stale.
};

// Reads no file's contents.
absl::StatusOr<CacheKey> KeyOf(const CompileRequest& request);

bool IsEntryName(std::string_view name);

}  // namespace gemcut
