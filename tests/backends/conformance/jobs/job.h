// Runs an entry point of an artifact on a schedule. It needs only the runtime, so it also builds for another processor.
#pragma once

#include <climits>
#include <iosfwd>
#include <map>
#include <string>
#include <vector>

#include "runtime/engine/stepper.h"

namespace gemcut::conformance {

// How to cut a batch into steps.
struct Schedule {
  std::string name;
  std::vector<int32_t> chunks;  // The rows that each step takes of every sequence. The last repeats.
  int threads = 1;
  bool skips_rows = false;  // Every third row is not wanted.
  int sequences = INT_MAX;  // The most in a step.
  size_t steps = SIZE_MAX;  // The rows past these are left out.
};

struct Job {
  std::string entry;
  Batch whole;
  size_t width = 0;  // Of a row of results.
  Schedule schedule;
};

using ResultRows = std::map<int32_t, std::vector<float>>;

// Gives `take` each job's results by row of `whole`, from empty caches that give their old pages back as the engine
// does.
absl::Status RunJobs(const std::filesystem::path& artifact, std::span<const Job> jobs,
                     const std::function<void(ResultRows)>& take);

// Between the tests and `run-jobs`, on a binary stream.
void Write(std::ostream& out, const Job& job);
void Write(std::ostream& out, const ResultRows& rows);
bool Read(std::istream& in, Job& job);
bool Read(std::istream& in, ResultRows& rows);

}  // namespace gemcut::conformance
