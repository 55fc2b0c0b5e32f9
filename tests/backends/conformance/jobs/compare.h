// Says what is wrong with a job's results, or nothing.
#pragma once

#include "tests/backends/conformance/jobs/job.h"

namespace gemcut::conformance {

std::string CompareWithReference(const JobResults& results, const Case& known);

// `first` has every row.
std::string CompareBits(const JobResults& results, const JobResults& first);

}  // namespace gemcut::conformance
