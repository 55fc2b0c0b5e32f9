// Where backends get the bytes that never enter the IR.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/platform/file.h"

namespace gemcut {

// The stored rows of the gemcut.weight with this symbol name. They outlive the compile, and need not be aligned.
using WeightSource = std::function<Bytes(std::string_view symbol)>;

}  // namespace gemcut
