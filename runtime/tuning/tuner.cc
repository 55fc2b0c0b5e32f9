#include "runtime/tuning/tuner.h"

#include <algorithm>
#include <deque>

#include "absl/cleanup/cleanup.h"
#include "runtime/platform/environment.h"
#include "runtime/platform/interrupt.h"
#include "runtime/platform/options.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/tuning/time_limit.h"
#include "runtime/tuning/trial_runner.h"

namespace gemcut {
namespace {

constexpr int64_t kMostRunsInATiming = 512;
constexpr double kHopeless = 3;  // A candidate this many times slower than the quickest is timed only twice.

Reach ReachOf(const StepOptions& options) {
  const int64_t context = std::min(options.context_size, kTuningDepth + kManyRows);
  return {std::min({kManyRows, context, options.chunk == 0 ? context : options.chunk}), context};
}

std::vector<TuningTask> TasksOf(Executor& executor) {
  const auto fits = [&](const TrialStep& step) {
    if (step.Is(EntryKind::Embed) && step.wanted > executor.options().sequences) return false;
    return executor.Fits(*step.entry, step.rows, step.wanted, step.depth + step.rows);
  };
  return ListTuningTasks(executor.target(), executor.gpu()->traits(), ReachOf(executor.options()), fits);
}

class Tuner {
 public:
  Tuner(Executor& executor, const TuningEffort& effort, Schedules stored)
      : executor_(executor),
        gpu_(*executor.gpu()),
        effort_(effort),
        limit_(effort.most_seconds),
        runner_(executor, {std::bind_front(&Tuner::Proceed, this), std::bind_front(&Tuner::Replace, this)}),
        tuning_{.schedules = std::move(stored)} {}

  absl::StatusOr<Tuning> Run(std::span<const TuningTask> tasks) {
    Schedules& schedules = tuning_.schedules;
    gpu_.Choose(std::bind_front(&Schedules::Pick, &schedules));
    absl::Status status = RunTasks(tasks);
    gpu_.Choose(schedules.AsChoice());
    ShowProgress(100);
    if (absl::IsCancelled(status) || absl::IsResourceExhausted(status)) return status;
    // The schedules are stored even after a failure, so that a candidate that loses the GPU does not lose it in every
    // run.
    const Reach reach = ReachOf(executor_.options());
    schedules.reach = {std::max(schedules.reach.rows, reach.rows), std::max(schedules.reach.context, reach.context)};
    tuning_.stored = StoreSchedules(schedules, executor_.target(), gpu_.traits());
    if (status.ok() || absl::IsDeadlineExceeded(status)) return std::move(tuning_);
    return absl::Status(status.code(), Cat("in tuning ", trying_, ", ", status.message()));
  }

 private:
  using Key = std::pair<std::string, int64_t>;

  void ShowProgress(int64_t percent) const {
    ReportProgress("tuning", percent, 100);
    if (const auto& show = executor_.options().devices.tuning_progress) show(percent);
  }

  absl::Status Proceed() {
    RETURN_IF_ERROR(CheckInterrupt());
    if (!limit_.AllowsMore(clock_.seconds())) return absl::DeadlineExceededError("out of time");
    const auto of_time = static_cast<int64_t>(100 * clock_.seconds() / effort_.most_seconds);
    ShowProgress(std::min<int64_t>(99, std::max(of_time, 100 * std::ssize(tuning_.done) / tuning_.tasks)));
    return absl::OkStatus();
  }

  void NoteFault(const Key& key, const std::string& schedule, std::string_view fault) {
    tuning_.faults.insert(Cat("dropped the schedule \"", schedule, "\" of the kernel ", key.first, ": ", fault));
  }

  bool Replace(const schema::Dispatch& dispatch, const StepSizes& step, const absl::Status& refusal) {
    if (!RunsOnGpu(dispatch, executor_.target())) return false;
    const schema::Kernel& kernel = *executor_.target().kernels()->Get(dispatch.kernel());
    const schema::Variant& refused = gpu_.VariantOf(dispatch, step);
    const Key key = {kernel.name()->str(), RangeOf(refused)};
    const std::vector<std::string> names = SchedulesOf(kernel, key.second, executor_.target(), gpu_.traits());
    const auto found = std::ranges::find(names, flatbuffers::GetString(refused.schedule()));
    if (names.end() - found < 2) return false;
    NoteFault(key, *found, CauseOf(refusal));
    tuning_.schedules.chosen[key] = found[1];
    return true;
  }

  absl::Status RunTasks(std::span<const TuningTask> all) {
    tuning_.tasks = std::ssize(all);
    for (std::deque waiting(all.begin(), all.end()); !waiting.empty(); waiting.pop_front()) {
      ASSIGN_OR_RETURN(const bool was_wrong, RunTask(waiting.front()));
      if (!was_wrong) continue;
      // The wrong schedule may be why other kernels had no finite results, so they are tried again.
      std::erase_if(tuning_.done, [&](const TunedTask& tuned) {
        if (!tuned.is_compared) waiting.insert(waiting.end(), tuned.task);
        return !tuned.is_compared;
      });
    }
    return absl::OkStatus();
  }

  // Returns whether the schedule that had been in use was found wrong.
  absl::StatusOr<bool> RunTask(const TuningTask& task) {
    const Key key = {task.kernel->name()->str(), task.range};
    TunedTask tuned = {task};
    for (const std::string& schedule : task.schedules) tuned.candidates.push_back({schedule});
    const std::string before = tuning_.schedules.chosen.try_emplace(key, task.schedules.front()).first->second;
    tuned.chosen = before;
    const absl::Cleanup settle = [&] { tuning_.schedules.chosen[key] = tuned.chosen; };
    const auto is_sound = [&](const Candidate& candidate) { return candidate.fault.empty(); };
    std::vector<double> frequencies(task.trials.size());
    std::ranges::transform(task.trials, frequencies.begin(), &Trial::frequency);

    for (const Trial& trial : task.trials) RETURN_IF_ERROR(Compare(tuned, trial));
    tuned.is_compared = DropDissenters(tuned.candidates);
    for (const Candidate& candidate : tuned.candidates) {
      if (!is_sound(candidate)) NoteFault(key, candidate.schedule, candidate.fault);
    }
    const Candidate* first = Quickest(tuned.candidates, frequencies);
    if (first == nullptr)
      return absl::FailedPreconditionError(
          Cat(tuned.candidates.back().fault, "; update the driver, or ", UseCpuRemedy()));
    const bool was_wrong = !is_sound(*std::ranges::find(tuned.candidates, before, &Candidate::schedule));
    if (was_wrong) tuned.chosen = first->schedule;
    if (!tuned.is_compared || !std::ranges::all_of(tuned.candidates, is_sound)) runner_.Reset();

    if (tuned.is_compared) {
      for (const Trial& trial : task.trials) RETURN_IF_ERROR(Time(tuned, trial));
      tuned.chosen = Quickest(tuned.candidates, frequencies)->schedule;
    }
    tuning_.done.push_back(tuned);
    return was_wrong;
  }

  void Try(const TuningTask& task, const std::string& schedule) {
    tuning_.schedules.chosen[{task.kernel->name()->str(), task.range}] = schedule;
    trying_ = Cat("the schedule \"", schedule, "\" of the kernel ", task.kernel->name()->str());
  }

  absl::Status Prepare(const TunedTask& tuned, const Trial& trial) {
    Try(tuned.task, tuned.chosen);
    return runner_.Prepare(trial);
  }

  absl::Status Compare(TunedTask& tuned, const Trial& trial) {
    RETURN_IF_ERROR(Prepare(tuned, trial));
    OutputGroups groups;
    for (Candidate& candidate : tuned.candidates) {
      if (!candidate.fault.empty()) continue;
      Try(tuned.task, candidate.schedule);
      absl::StatusOr<std::vector<Output>> outputs = runner_.Run(trial);
      if (absl::IsInternal(outputs.status())) {
        candidate.fault = CauseOf(outputs.status());
        continue;
      }
      RETURN_IF_ERROR(outputs.status());
      candidate.groups.push_back(groups.Add(*std::move(outputs)));
    }
    return absl::OkStatus();
  }

  // Finds how many runs one timing needs for the cost of a submission to be small beside them.
  absl::StatusOr<int64_t> RunsToTime(const Trial& trial) {
    int64_t count = 1;
    while (count < kMostRunsInATiming) {
      ASSIGN_OR_RETURN(const double seconds, runner_.Time(trial, count));
      if (seconds * static_cast<double>(count) >= effort_.run_seconds) break;
      count = static_cast<int64_t>(std::min<double>(kMostRunsInATiming, 1 + 1.25 * effort_.run_seconds / seconds));
    }
    return count;
  }

  // The candidates take turns, as a GPU's clock changes with its load. All run as many times, and so pay the same share
  // of a submission.
  absl::Status Time(TunedTask& tuned, const Trial& trial) {
    RETURN_IF_ERROR(Prepare(tuned, trial));
    ASSIGN_OR_RETURN(const int64_t count, RunsToTime(trial));
    double quickest = INFINITY;
    for (int round = 0; round < effort_.rounds; ++round) {
      for (Candidate& candidate : tuned.candidates) {
        if (!candidate.fault.empty() || (round > 1 && candidate.seconds.back() > kHopeless * quickest)) continue;
        Try(tuned.task, candidate.schedule);
        ASSIGN_OR_RETURN(const double seconds, runner_.Time(trial, count));
        if (round == 0) candidate.seconds.push_back(seconds);
        candidate.seconds.back() = std::min(candidate.seconds.back(), seconds);
        quickest = std::min(quickest, seconds);
      }
    }
    return absl::OkStatus();
  }

  Executor& executor_;
  GpuRunner& gpu_;
  TuningEffort effort_;
  Stopwatch clock_;
  TimeLimit limit_;
  TrialRunner runner_;
  Tuning tuning_;
  std::string trying_;
};

absl::StatusOr<Tuning> RunTuner(Executor& executor, const TuningEffort& effort, Schedules stored,
                                std::span<const TuningTask> tasks) {
  Tuner tuner(executor, effort, std::move(stored));
  absl::StatusOr<Tuning> tuning;
  RETURN_IF_ERROR(executor.artifact().UseWeights([&] { return (tuning = tuner.Run(tasks)).status(); }));
  return tuning;
}

Schedules StoredSchedules(Executor& executor) { return ReadSchedules(executor.target(), executor.gpu()->traits()); }

bool IsTuningOff() { return !Environment({"GEMCUT_NO_TUNING"}).empty(); }

}  // namespace

absl::StatusOr<Tuning> Tune(Executor& executor, const TuningEffort& effort) {
  return RunTuner(executor, effort, StoredSchedules(executor), TasksOf(executor));
}

absl::StatusOr<bool> UseStoredSchedules(Executor& executor) {
  if (!IsTuningOff()) executor.gpu()->Choose(StoredSchedules(executor).AsChoice());
  return false;
}

absl::StatusOr<bool> TuneOnFirstUse(Executor& executor) {
  if (IsTuningOff()) return false;
  const GpuTraits& gpu = executor.gpu()->traits();
  const Schedules stored = StoredSchedules(executor);
  const bool is_due = gpu.kind != GpuTraits::Kind::kSoftware && ReachOf(executor.options()).IsWellPast(stored.reach);
  const std::vector<TuningTask> tasks = is_due ? TasksOf(executor) : std::vector<TuningTask>();
  if (tasks.empty()) {
    executor.gpu()->Choose(stored.AsChoice());
    return false;
  }
  const DeviceOptions& options = executor.options().devices;
  options.Notify(
      Cat("tuning this model's kernels for ", gpu.label(), ", once, for at most ", kFirstUseEffort.most_seconds, " s"));
  ASSIGN_OR_RETURN(const Tuning tuning, RunTuner(executor, kFirstUseEffort, stored, tasks));
  for (const std::string& fault : tuning.faults) options.Notify(Cat("warning: ", fault, "; please report it"));
  if (!tuning.stored.ok()) options.Notify(Cat("the next run will tune again: ", tuning.stored.message()));
  return true;
}

}  // namespace gemcut
