// Decides which entry of the cache a request belongs to.
#pragma once

#include <string>
#include <string_view>

#include "tools/cache/compile_cache.h"

namespace gemcut {

// The folder or the first part, spelled the same however it was named.
absl::StatusOr<std::filesystem::path> PlaceOf(const std::filesystem::path& checkpoint);

// Makes a name such as "gemma-3-1b-it-1f0c9a7be3d2" from the checkpoint's path and the flags. It has no dot.
absl::StatusOr<std::string> EntryName(const CompileRequest& request);

bool IsEntryName(std::string_view name);

}  // namespace gemcut
