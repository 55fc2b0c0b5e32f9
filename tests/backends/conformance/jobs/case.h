// A case of the conformance suite, with all that checking it takes. This folder needs only the runtime, so it also
// builds for another processor, and goes to machines that have no compiler.
#pragma once

#include <climits>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "runtime/artifact/batch.h"
#include "runtime/platform/status.h"

namespace gemcut::conformance {

// How to cut a case's rows into steps.
struct Job {
  std::string name;
  std::vector<int32_t> chunks;  // The rows that each step takes of every sequence. The last repeats.
  int threads = 1;
  bool skips_rows = false;      // Every third row is not wanted.
  int sequences = INT_MAX;      // The most in a step.
  size_t steps = SIZE_MAX;      // The rows past these are left out.
  bool batch_invariant = true;  // It must give the bits of the case's first job.
};

struct Bounds {
  double floor = 0;  // A tolerance is a share of a result's magnitude plus this.
  bool exact = false;
  bool may_round_to_halves = false;  // Where float cooperative matrices run, its factors pass through f16.
  bool magnifies = false;            // The tolerance for that applies to the root mean square of the errors.
};

// A NaN that stands for an expected value that was not kept.
inline constexpr uint32_t kUnknownBits = 0x7FDEAD00;

struct Case {
  std::string entry;
  Batch whole;                  // Every row is wanted.
  std::vector<float> expected;  // [rows][width]
  Bounds bounds;
  std::vector<Job> jobs;  // The first wants every row.

  size_t width() const { return expected.size() / whole.wanted.size(); }
};

absl::Status WriteCases(const std::filesystem::path& path, std::span<const Case> cases);
absl::StatusOr<std::vector<Case>> ReadCases(const std::filesystem::path& path);

}  // namespace gemcut::conformance
