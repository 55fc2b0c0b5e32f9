// Runs and checks the jobs of each case. A GPU takes them in rounds, in which each kernel runs its next candidate.
#pragma once

#include <iosfwd>

#include "runtime/devices/device_list.h"
#include "tests/backends/conformance/jobs/case.h"

namespace gemcut::conformance {

struct RoundOptions {
  bool all_schedules = false;  // Or else there is only the first round, of the defaults.
  DeviceList devices = {};
};

inline constexpr std::string_view kPassed = ": ok";

// `report` gets a line for each job of each round, which ends with kPassed if it did. The line starts before the job
// does, so it names one that crashes. A job that fails does not stop the others, nor change the status.
absl::Status CheckCases(const std::filesystem::path& artifact, std::span<const Case> cases, const RoundOptions& options,
                        std::ostream& report);

}  // namespace gemcut::conformance
