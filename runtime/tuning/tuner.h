// Times each kernel's candidate schedules on the GPU that a model is loaded on, and keeps the best.
#pragma once

#include <set>

#include "runtime/executor/executor.h"
#include "runtime/tuning/tasks.h"
#include "runtime/tuning/verdict.h"

namespace gemcut {

struct TuningEffort {
  double most_seconds;  // In all.
  int rounds;           // Each candidate's best time counts.
  double run_seconds;   // A timing repeats its dispatch for at least this long.
};
inline constexpr TuningEffort kFirstUseEffort = {20, 3, 0.003};
inline constexpr TuningEffort kFullEffort = {INFINITY, 7, 0.005};

struct TunedTask {
  TuningTask task;
  std::vector<Candidate> candidates = {};  // In the order of the task's schedules.
  std::string chosen = {};
  bool is_compared = false;  // Otherwise no result was finite, and nothing was timed.
};

struct Tuning {
  Schedules schedules;
  std::vector<TunedTask> done;
  int64_t tasks = 0;             // All of them, including those left when the time ran out.
  std::set<std::string> faults;  // A line for each candidate that was dropped.
  absl::Status stored;
};

// Chooses schedules for the executor's GPU, applies them, and stores them. Whatever is not reached keeps the choice
// that was stored, or else its default. It overwrites the caches, and so must come before any step. Ctrl-C stops it.
absl::StatusOr<Tuning> Tune(Executor& executor, const TuningEffort& effort);

// These two are GpuTuners, and do nothing if $GEMCUT_NO_TUNING is set. The first applies the schedules that an earlier
// tuning stored, if any. The second also tunes a real GPU that has none.
absl::StatusOr<bool> UseStoredSchedules(Executor& executor);
absl::StatusOr<bool> TuneOnFirstUse(Executor& executor);

}  // namespace gemcut
