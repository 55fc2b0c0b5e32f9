// The generation loop: continuous batching of many replies, a step at a time. No reply depends on the others.
#pragma once

#include <list>

#include "runtime/platform/stopwatch.h"
#include "runtime/scheduler/adapter_allocator.h"
#include "runtime/scheduler/page_allocator.h"
#include "runtime/speculative/speculator.h"

namespace gemcut {

// Called at most once for each sequence.
using SpeculatorMaker = std::function<std::unique_ptr<Speculator>(int32_t sequence)>;

struct SchedulerOptions {
  PrefixCaching prefix_caching = PrefixCaching::kShared;
  std::shared_ptr<PageStore> page_store = {};  // Null to keep no prefix on disk. Only with kShared.
  SpeculatorMaker speculator = {};             // Null for no speculative decoding.
  double pace = 0.3;                           // As in StepPlanner.
  Speculator::Clock clock = [stopwatch = Stopwatch()] { return stopwatch.seconds(); };
  bool has_mask_threads = true;  // Otherwise Step() computes the masks of constrained decoding itself.
  MaskThreads::Compute compute_mask = &TokenMask::Compute;
  // What every job ends with if memory runs out. It is made beforehand, since making it needs memory.
  absl::Status out_of_memory = StatusOfException(std::bad_alloc());
};

struct SchedulerStats {
  struct Pool {
    int64_t window, capacity, used, cached;
  };
  int64_t running = 0, waiting = 0;
  std::vector<Pool> pools;
  // Since the start.
  int64_t steps = 0, prompt_tokens = 0, cached_tokens = 0, reply_tokens = 0, accepted_drafts = 0, preemptions = 0;
  int64_t tower_runs = 0;       // One for each medium that was given to a tower.
  int64_t restored_tokens = 0;  // Those of the cached ones that came from disk.
  double step_seconds = 0;
};

// Not thread-safe. `gemcut run` and `gemcut bench` call it directly, and a server through SchedulerThread.
class Scheduler {
 public:
  // `model` must outlive the scheduler.
  Scheduler(BatchModel& model, SchedulerOptions options);

  void Add(Job job);
  // Allocates nothing. Only the job of each task is set.
  void Add(std::list<Task> tasks);
  bool is_idle() const { return tasks_.empty(); }

  // Ends the cancelled jobs, admits those that fit, and runs one step. If the step fails, so do the jobs in it. An
  // error is returned only for an interrupt or a lost device. If memory runs out, every job fails and the cache is
  // emptied. If every job waits for a tower, this waits briefly too. A tower that fails ends only its own jobs.
  absl::Status Step();

  // Ends every job without freeing its pages, so the caller must not step again.
  void Abandon(const absl::Status& reason);
  // Only the first call allocates.
  const SchedulerStats& stats();

 private:
  absl::Status TryStep();
  bool Restart();
  absl::Status CheckTask(Task& task);
  std::unique_lock<TicketLock> TakeTurn();
  std::vector<Task*> Running();
  std::vector<Task*> WaitingInTurn();
  absl::Status AdmitWaiting();
  absl::StatusOr<bool> Admit(Task& task, std::span<Task* const> running);
  absl::Status PrepareSpeculator(const Task& task);
  absl::StatusOr<std::shared_ptr<const TowerThread::Encoding>> EncodingFor(const Task& task,
                                                                           const PromptMedium& medium);
  absl::Status FollowMedia(Task& task);
  void CollectSoftTokens();
  std::vector<Task*> Ready();
  absl::Status StartMask(Task& task);
  bool AwaitMask(Task& task);
  void CollectMasks();
  StepPlan PlanWithPages();
  absl::Status RunSlowPart(StepPlan& plan);
  absl::Status AddDrafts(StepPlan& plan);
  absl::Status Run(const StepPlan& plan);
  absl::Status SampleAndVerify(const StepPart& part, BatchModel::Logits logits);
  absl::Status Advance(const StepPart& part, BatchModel::Logits logits);
  void Release(Task& task);
  void End(Task& task, const absl::Status& status);

  BatchModel& model_;
  BatchModel::Traits traits_;
  SchedulerOptions options_;
  PageAllocator pages_;
  AdapterAllocator adapters_;
  StepPlanner planner_;
  TowerThread towers_;     // It outlives the tasks, whose end stops its work.
  std::list<Task> tasks_;  // In the order of arrival.
  int64_t arrivals_ = 0;
  std::vector<int32_t> free_sequences_;
  std::vector<std::unique_ptr<Speculator>> speculators_;  // By sequence, and made at its first use.
  std::vector<std::string> last_scopes_;                  // By sequence: the scope whose text its speculator has seen.
  MaskThreads masks_;
  MaskThreads::Clock::duration mask_patience_ = {};  // How long one step may wait for masks.
  MaskThreads::Clock::time_point mask_deadline_;
  bool must_restart_ = false;
  SchedulerStats stats_;
};

}  // namespace gemcut
