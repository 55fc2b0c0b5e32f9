// The source of the weights' bytes, which never enter the IR.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/platform/file.h"

namespace gemcut {

// Stored rows of the gemcut.weight with this symbol name, counted through all its experts. They lie in `buffer` or
// outlive the compile, and need not be aligned. May be called from several threads at once.
using WeightSource =
    std::function<Bytes(std::string_view symbol, int64_t first, int64_t count, std::vector<std::byte>& buffer)>;

}  // namespace gemcut
