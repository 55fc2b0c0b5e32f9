// Makes the files that the runtime carries.
#pragma once

#include <filesystem>

#include "runtime/platform/status.h"

namespace gemcut {

// Writes C++ that defines the bundle of runtime/built_in/bundle.h, for every GPU and this architecture's processors.
absl::Status WriteBuiltIn(const std::filesystem::path& source);

}  // namespace gemcut
