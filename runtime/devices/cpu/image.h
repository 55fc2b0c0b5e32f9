// Loads the kernels' ELF image without the system's loader.
#pragma once

#include <memory>

#include "runtime/platform/memory.h"

namespace gemcut {

// Lays out an image that has no imports, relocations or writable data, and makes it executable.
absl::StatusOr<std::unique_ptr<Pages>> LoadImage(Bytes elf);

}  // namespace gemcut
