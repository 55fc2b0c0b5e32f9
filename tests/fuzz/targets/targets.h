// A fuzz target for each of gemcut's parsers.
#pragma once

#include <map>

#include "runtime/platform/status.h"

namespace gemcut {

// Returns the parser's status, and aborts if the parser broke an invariant.
using FuzzTarget = absl::Status (*)(std::string_view input);

const std::map<std::string, FuzzTarget>& FuzzTargets();

}  // namespace gemcut
