// gemcut tune: times every candidate schedule of a model's kernels on a GPU, and says what the best ones gain.
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "runtime/devices/device_list.h"
#include "runtime/executor/embedder.h"
#include "runtime/platform/interrupt.h"
#include "runtime/tuning/trial_runner.h"
#include "runtime/tuning/tuner.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/terminal/format.h"

namespace gemcut::cli {
namespace {

std::string Microseconds(double seconds) { return absl::StrFormat("%.1f", seconds * 1e6); }
std::string Gain(double before, double after) {
  return std::isinf(before) ? "-" : absl::StrFormat("%.2fx", before / after);
}

std::string KernelLines(const TunedTask& tuned) {
  std::string lines;
  for (size_t i = 0; i < tuned.task.trials.size(); ++i) {
    const auto seconds = [&](const Candidate& one) -> double {
      return one.seconds.empty() ? INFINITY : one.seconds[i];
    };
    const auto time = [&](std::string* out, const Candidate& one) {
      *out += Cat(one.schedule, ": ", one.fault.empty() ? Microseconds(seconds(one)) : "dropped");
    };
    const TrialStep& step = tuned.task.trials[i].step;
    const Candidate& chosen = *std::ranges::find(tuned.candidates, tuned.chosen, &Candidate::schedule);
    lines += absl::StrFormat("%-56s %4d %5d  %-36s %6s  %s\n", tuned.task.kernel->name()->str(), step.rows, step.depth,
                             tuned.chosen, Gain(seconds(tuned.candidates.front()), seconds(chosen)),
                             tuned.is_compared ? absl::StrJoin(tuned.candidates, "; ", time) : "no result is finite");
  }
  return lines;
}

std::vector<TrialStep> WholeSteps(Executor& executor) {
  std::vector<TrialStep> steps;
  const int64_t context = executor.options().context_size;
  for (const auto& [kind, rows] : {std::pair(EntryKind::Decode, int64_t{1}),
                                   {EntryKind::Decode, 8},
                                   {EntryKind::Prefill, kManyRows},
                                   {EntryKind::Embed, kManyRows}}) {
    const absl::StatusOr<const schema::EntryPoint*> entry = executor.FindEntry(kind);
    if (!entry.ok()) continue;
    TrialStep step = {*entry, executor.RowsThatFit(**entry, std::min(rows, context), 1, 0), 1};
    if (rows > 1 && step.rows == 1) continue;  // As under --chunk 1.
    if (step.Is(EntryKind::Decode)) step.wanted = step.rows;
    steps.push_back(step);
    step.depth = step.Is(EntryKind::Embed) ? 0 : std::min(kTuningDepth, context - step.rows);
    if (step.depth > 0 && executor.Fits(**entry, step.rows, step.wanted, step.depth + step.rows)) steps.push_back(step);
  }
  return steps;
}

// Returns the best time of a few runs, after one that records the commands. It is infinite if the driver refuses one of
// its shaders.
absl::StatusOr<double> BestStepTime(Executor& executor, TrialRunner& runner, const TrialStep& step,
                                    ScheduleChoice choice) {
  constexpr int kTries = 5;
  constexpr double kEnoughSeconds = 0.5;
  executor.gpu()->Choose(std::move(choice));
  const absl::Status first = runner.TimeStep(step).status();
  if (absl::IsInternal(first)) return INFINITY;
  RETURN_IF_ERROR(first);
  double best = INFINITY, total = 0;
  for (int i = 0; i < kTries && total < kEnoughSeconds; ++i) {
    ASSIGN_OR_RETURN(const double seconds, runner.TimeStep(step));
    best = std::min(best, seconds);
    total += seconds;
  }
  return best;
}

absl::Status PrintWholeSteps(Executor& executor, const Schedules& schedules) {
  RETURN_IF_ERROR(Print("\nWhole step  Rows Depth  Default ms    Tuned ms    Gain\n"));
  TrialRunner runner(executor, {.proceed = CheckInterrupt});
  for (const TrialStep& step : WholeSteps(executor)) {
    ASSIGN_OR_RETURN(const double before, BestStepTime(executor, runner, step, {}));
    ASSIGN_OR_RETURN(const double after, BestStepTime(executor, runner, step, schedules.AsChoice()));
    RETURN_IF_ERROR(Print(absl::StrFormat("%-11s %4d %5d %11.2f %11.2f %7s\n", step.entry->name()->str(), step.rows,
                                          step.depth, before * 1e3, after * 1e3, Gain(before, after))));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Executor>> LoadOnGpu(const std::shared_ptr<const Artifact>& artifact,
                                                    const ModelOptions& model, const EngineFlags& flags) {
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, model, flags));
  const schema::Manifest& manifest = artifact->manifest();
  ASSIGN_OR_RETURN(StepOptions sizes, manifest.embedding() != nullptr ? EncoderOptions(engine, *manifest.model())
                                                                      : WithDefaults(engine, *manifest.model()));
  sizes.devices.tune = nullptr;
  absl::StatusOr<std::unique_ptr<Executor>> executor = Executor::Create(artifact, sizes);
  if (absl::IsNotFound(executor.status())) return Invalid(CauseOf(executor.status()), "; install the GPU's driver");
  if (!executor.ok() || (*executor)->gpu() != nullptr) return executor;
  return Invalid("only a GPU's kernels have schedules to tune; give --device ", NativeGpuApi().name);
}

}  // namespace

absl::Status Tune(const TuneOptions& options) {
  ModelOptions model = options.model;
  if (model.device.empty()) model.device = NativeGpuApi().name;
  if (model.device == "cpu" || model.gpu_layers == 0) {
    return UsageError("only a GPU's kernels have schedules to tune; name a GPU, or leave out --device");
  }
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(model));
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kAnyToRun, path, model, options.engine));
  const auto is_for_cpu = [](const schema::Target* target) { return target->device()->string_view() == "cpu"; };
  if (const auto& targets = *artifact->manifest().targets(); std::all_of(targets.begin(), targets.end(), is_for_cpu)) {
    return Invalid(model.name, " is compiled for the CPU, which has no schedules to tune; compile it with --device ",
                   NativeGpuApi().name);
  }
  EngineFlags flags = options.engine;
  if (flags.context_size == 0) {
    flags.context_size = std::min<int64_t>(artifact->manifest().model()->context_length(), kTuningDepth + kManyRows);
  }
  ASSIGN_OR_RETURN(const auto executor, LoadOnGpu(artifact, model, flags));
  TuningEffort effort = kFullEffort;
  if (options.most_seconds) effort.most_seconds = *options.most_seconds;
  ASSIGN_OR_RETURN(const Tuning tuning, gemcut::Tune(*executor, effort));

  const Placement placement = executor->placement();
  std::string text =
      Cat(artifact->manifest().model()->name()->str(), artifact->manifest().random_weights() ? " (random weights)" : "",
          " on ", placement.device, " (", placement.gpu, ")\n\n");
  text += absl::StrFormat("%-56s %4s %5s  %-36s %6s  %s\n", "Kernel", "Rows", "Depth", "Chosen", "Gain",
                          "Microseconds of each schedule, the default first");
  for (const TunedTask& tuned : tuning.done) text += KernelLines(tuned);
  const bool is_whole = std::cmp_equal(tuning.done.size(), tuning.tasks);
  text += Cat("\nMade ", tuning.done.size(), " of ", tuning.tasks, " choices", is_whole ? "" : " before the time limit",
              tuning.stored.ok() ? ", and stored them" : "",
              is_whole ? ".\n" : ". The rest keep their earlier choice, or their default.\n");
  for (const std::string& fault : tuning.faults) text += Cat("Warning: ", fault, "; please report it.\n");
  RETURN_IF_ERROR(Print(Printable(text)));
  RETURN_IF_ERROR(PrintWholeSteps(*executor, tuning.schedules));
  return tuning.stored;
}

}  // namespace gemcut::cli
