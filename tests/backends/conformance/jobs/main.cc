// run-jobs ARTIFACT JOBS RESULTS: the kernel tests start this under QEMU, and for each GPU.
#include <fstream>
#include <iostream>

#include "tests/backends/conformance/jobs/job.h"

namespace gemcut::conformance {
namespace {

absl::Status RunAll(std::span<char*> arguments) {
  if (arguments.size() != 4) return Invalid("usage: run-jobs ARTIFACT JOBS RESULTS");
  std::ifstream in(arguments[2], std::ios::binary);
  std::vector<Job> jobs;
  for (Job job; Read(in, job);) jobs.push_back(job);
  std::ofstream results(arguments[3], std::ios::binary);
  return RunJobs(arguments[1], jobs, [&](const ResultRows& rows) {
    Write(results, rows);
    results.flush();  // After a crash, the first missing result names the job.
  });
}

}  // namespace
}  // namespace gemcut::conformance

int main(int argc, char** argv) {
  const absl::Status status = gemcut::conformance::RunAll(std::span(argv, argc));
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
