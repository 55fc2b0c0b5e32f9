// Runs one of a loaded model's dispatches on the inputs that a real step would give it.
#pragma once

#include "runtime/executor/executor.h"
#include "runtime/tuning/outputs.h"
#include "runtime/tuning/tasks.h"

namespace gemcut {

// Overwrites the executor's buffers and caches. Dispatches run with the schedules that its GPU has at the time.
class TrialRunner {
 public:
  struct Hooks {
    std::function<absl::Status()> proceed;  // Called between any two pieces of work. An error ends the trial.
    // Called if the driver refuses a dispatch other than the trial's. Returns whether it gave that one another
    // schedule.
    std::function<bool(const schema::Dispatch&, const StepSizes&, const absl::Status&)> replace;
  };
  TrialRunner(Executor& executor, Hooks hooks) : executor_(executor), hooks_(std::move(hooks)) {}

  // Runs the dispatches that come before the trial's, on random tokens after random keys and values.
  absl::Status Prepare(const Trial& trial);

  // Run and Time may each be called many times after Prepare. Run gives Internal if the driver refuses the dispatch.
  absl::StatusOr<std::vector<Output>> Run(const Trial& trial);
  // The seconds of one run among `count`, which take the weights of the kernel's layers in turn.
  absl::StatusOr<double> Time(const Trial& trial, int64_t count);

  // The seconds of a whole step.
  absl::StatusOr<double> TimeStep(const TrialStep& step);

  // Discards what has run so far, as a wrong schedule may have had a part in it.
  void Reset();

 private:
  absl::Status Begin(const TrialStep& step);
  absl::Status FillNewPages();
  absl::Status RunOther(const schema::Dispatch& dispatch);
  const schema::Dispatch& At(uint32_t index) const { return *step_.entry->dispatches()->Get(index); }
  std::span<std::byte> BufferOf(const schema::Binding& binding);

  Executor& executor_;
  Hooks hooks_;
  TrialStep step_;
  Batch batch_;
  StepSizes sizes_;
  uint32_t next_ = 0;                         // The dispatch whose inputs the buffers hold.
  std::map<uint32_t, int64_t> filled_pages_;  // By cache.
  int64_t timed_runs_ = 0;
};

}  // namespace gemcut
