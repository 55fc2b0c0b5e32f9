// Runs two artifacts on one prompt, and finds the first named value in which they differ.
#pragma once

#include "runtime/platform/status.h"
#include "tools/debug/verify/request.h"

namespace gemcut::values {

// The part of `gemcut diff --json` under "values".
absl::StatusOr<nlohmann::json> FirstDifference(const verify::Request& request);

}  // namespace gemcut::values
