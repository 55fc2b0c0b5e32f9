// Each parser that we wrote, as a function of any bytes.
#pragma once

#include <map>

#include "runtime/platform/status.h"

namespace gemcut {

// It gives the parser's verdict, and stops the program if it has broken a promise.
using FuzzTarget = absl::Status (*)(std::string_view input);

const std::map<std::string, FuzzTarget>& FuzzTargets();

}  // namespace gemcut
