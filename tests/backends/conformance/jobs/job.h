// Runs a case's rows in the steps of one job.
#pragma once

#include <map>

#include "runtime/executor/executor.h"
#include "tests/backends/conformance/jobs/case.h"

namespace gemcut::conformance {

struct JobResults {
  std::map<int32_t, std::vector<float>> rows;  // By row of the case.
  bool rounded_to_halves = false;              // Some dispatch ran on cooperative matrices of f16.
};

// It starts from empty caches, which give their old pages back as the engine does.
absl::StatusOr<JobResults> RunJob(Executor& executor, const Case& known, const Job& job);

}  // namespace gemcut::conformance
