// Runs an artifact beside the reference interpreter, and finds the first thing that goes wrong.
#pragma once

#include "passes/passes.h"
#include "runtime/platform/status.h"
#include "tools/debug/verify/request.h"

namespace gemcut::verify {

struct Options {
  std::function<void(uint64_t done, uint64_t total)> progress = [](uint64_t, uint64_t) {};
  std::span<const passes::GraphPass> pipeline = passes::Pipeline();  // The passes that compiled the artifact.
};

// The report that docs/debugging.md describes. A fault is in the report, not in the status.
absl::StatusOr<nlohmann::json> Verify(const Request& request, const Options& options = {});

}  // namespace gemcut::verify
