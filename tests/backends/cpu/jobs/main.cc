// run-jobs ARTIFACT JOBS RESULTS: the kernel tests start this under QEMU.
#include <fstream>
#include <iostream>

#include "tests/backends/cpu/jobs/job.h"

namespace gemcut::cpu {
namespace {

absl::Status RunAll(std::span<char*> arguments) {
  if (arguments.size() != 4) return Invalid("usage: run-jobs ARTIFACT JOBS RESULTS");
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(arguments[1]));
  std::ifstream jobs(arguments[2], std::ios::binary);
  std::ofstream results(arguments[3], std::ios::binary);
  for (Job job; Read(jobs, job);) {
    ASSIGN_OR_RETURN(const ResultRows rows, RunJob(artifact, job));
    Write(results, rows);
    results.flush();  // After a crash, the first missing result names the job.
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace gemcut::cpu

int main(int argc, char** argv) {
  const absl::Status status = gemcut::cpu::RunAll(std::span(argv, argc));
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
