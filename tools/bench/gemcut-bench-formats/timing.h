// Times a case's matmul dispatch, apart from those that prepare its rows.
#pragma once

#include "tools/bench/gemcut-bench-formats/matmul_case.h"

namespace gemcut::bench {

struct TimingOptions {
  std::vector<int64_t> rows = {1, 4, 8, 512};
  int threads = 0;
  double seconds = 0.4;  // The time for each row count.
};

// The median seconds of a step, for each count of rows. `path` is what CompileCase wrote.
absl::StatusOr<std::vector<double>> TimeCase(const MatmulCase& matmul, const std::filesystem::path& path,
                                             const TimingOptions& options);

}  // namespace gemcut::bench
