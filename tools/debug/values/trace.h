// Runs a graph's primitives on a prompt, and notes what the page's Activations view shows.
#pragma once

#include "runtime/platform/status.h"
#include "tools/debug/verify/request.h"

namespace gemcut::values {

// Gives the JSON that page/activations.js reads.
absl::StatusOr<nlohmann::json> Trace(const verify::Request& request,
                                     const std::function<void(uint64_t done, uint64_t total)>& progress);

}  // namespace gemcut::values
