// Writes many replies at once, a step at a time. What a reply says does not depend on the others.
#pragma once

#include <list>

#include "runtime/platform/stopwatch.h"
#include "runtime/scheduler/page_keeper.h"
#include "runtime/scheduler/step_plan.h"
#include "runtime/speculative/speculator.h"

namespace gemcut {

// Called at most once for each sequence.
using SpeculatorMaker = std::function<std::unique_ptr<Speculator>(int32_t sequence)>;

struct SchedulerOptions {
  bool caches_prefixes = true;
  SpeculatorMaker speculator = {};  // Null for no guessing.
  double pace = 0.3;                // As in StepPlanner.
  Speculator::Clock clock = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
  MaskThreads::Compute compute_mask = &TokenMask::Compute;
};

struct SchedulerStats {
  struct Pool {
    int64_t window, capacity, used, cached;
  };
  int64_t running = 0, waiting = 0;
  std::vector<Pool> pools;
  // Since the start.
  int64_t steps = 0, prompt_tokens = 0, cached_tokens = 0, reply_tokens = 0, guessed_tokens = 0, set_aside = 0;
  double step_seconds = 0;
};

inline absl::Status OutOfMemory() {
  return absl::ResourceExhaustedError("the server is out of memory; try again soon, or ask for less");
}

// Not thread-safe.
class Scheduler {
 public:
  // `model` must outlive it.
  Scheduler(BatchModel& model, SchedulerOptions options);

  // Allocates nothing. Of each task, only the job is set.
  void Add(std::list<Task> tasks);
  bool is_idle() const { return tasks_.empty(); }

  // Drops the jobs that are gone, admits those that fit, and runs one step. If that fails, so do the jobs in it. An
  // error is returned only if no later step can succeed. If memory runs out, every job fails, and it starts afresh.
  absl::Status Step();

  // Ends every job, without giving back its pages. No step may follow.
  void Abandon(const absl::Status& reason);
  // Only the first call allocates.
  const SchedulerStats& stats();

 private:
  absl::Status TryStep();
  bool Restart();
  std::vector<Task*> Running();
  std::vector<Task*> WaitingInTurn();
  absl::Status PrepareHelpers(Task& task);
  absl::Status AdmitWaiting();
  absl::StatusOr<bool> Admit(Task& task, std::span<Task* const> running);
  bool AwaitsSharedPrefix(const Task& task, std::span<Task* const> running) const;
  std::span<const int32_t> Reusable(const Task& task, int64_t length) const;
  std::vector<Task*> Ready();
  void CollectMasks();
  bool Resume(Task& task);
  StepPlan PlanWithPages();
  absl::Status AddGuesses(StepPlan& plan);
  bool Cover(const StepPlan& plan);
  absl::Status Run(const StepPlan& plan);
  absl::Status Take(const StepPart& part, BatchModel::Logits logits);
  void Remember(const Task& task, bool is_leaving);
  void Release(Task& task);
  void End(Task& task, const absl::Status& status);

  BatchModel& model_;
  BatchModel::Traits traits_;
  SchedulerOptions options_;
  PageKeeper pages_;
  StepPlanner planner_;
  std::list<Task> tasks_;  // In the order of arrival.
  int64_t arrivals_ = 0;
  std::vector<int32_t> free_sequences_;
  std::vector<std::unique_ptr<Speculator>> speculators_;  // By sequence, and made at its first use.
  std::vector<std::string> last_scopes_;                  // Those whose texts they have seen.
  MaskThreads masks_;
  MaskThreads::Clock::duration mask_patience_ = {};  // How long one step may wait for masks.
  MaskThreads::Clock::time_point mask_deadline_;
  absl::Status out_of_memory_ = OutOfMemory();  // Made while there is some.
  bool must_restart_ = false;
  SchedulerStats stats_;
};

}  // namespace gemcut
