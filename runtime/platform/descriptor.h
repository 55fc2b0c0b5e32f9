// What this folder's kinds of file share.
#pragma once

#include "runtime/platform/file.h"

namespace gemcut {

// Writes all of `bytes` at `offset`, which ends up past whatever was written, even on failure. `path` is for errors.
absl::Status WriteAll(int descriptor, const std::filesystem::path& path, int64_t& offset, Bytes bytes);

}  // namespace gemcut
