// gemcut profile: times each dispatch of a prefill and a decode, on random tokens, or of a tower, on noise.
#include "runtime/built_in/files.h"
#include "runtime/platform/stopwatch.h"
#include "runtime/sampling/sampler.h"
#include "runtime/towers/compiled_towers.h"
#include "runtime/towers/rows.h"
#include "tools/debug/inspect/description.h"
#include "tools/debug/profile/timeline.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/terminal/format.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

class Profiler {
 public:
  Profiler(Executor& executor, const ProfileOptions& options, int64_t vocab_size)
      : executor_(executor), options_(options), vocab_size_(vocab_size) {}

  // As in `bench`, each test starts at the depth, and after a run that is not timed.
  absl::StatusOr<std::vector<profile::TimedStep>> Run(EntryKind prompt_kind, int64_t prompt, int64_t generated) {
    RETURN_IF_ERROR(executor_.StartTiming());
    RETURN_IF_ERROR(Append(prompt_kind, 0, options_.depth));
    std::vector<profile::TimedStep> timed;
    for (const auto& [kind, tokens] : {std::pair(prompt_kind, prompt), {EntryKind::Decode, generated}}) {
      if (!options_.no_warmup)
        RETURN_IF_ERROR(Append(kind, options_.depth, kind == prompt_kind ? tokens : std::min<int64_t>(tokens, 1)));
      steps_.clear();
      RETURN_IF_ERROR(Append(kind, options_.depth, tokens));
      timed.insert(timed.end(), steps_.begin(), steps_.end());
    }
    return timed;
  }

 private:
  absl::Status Append(EntryKind kind, int64_t first, int64_t count) {
    if (count == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(const schema::EntryPoint* entry, executor_.FindEntry(kind));
    executor_.cache().Trim(0, first, options_.depth);
    ProgressBar bar(entry->name()->string_view());
    for (int64_t done = 0; done < count; done += steps_.back().rows) {
      bar.Update(done, count);
      const int64_t position = first + done;
      std::vector<int32_t> ids(kind == EntryKind::Decode  ? 1
                               : kind == EntryKind::Embed ? count
                                                          : executor_.RowsThatFit(*entry, count - done, 1, position));
      for (int32_t& id : ids) id = static_cast<int32_t>(RandomFraction(0, drawn_++) * static_cast<double>(vocab_size_));
      Batch batch = ChunkAt(position, ids);
      batch.top_k = kBenchTopK;
      const double start = clock_.seconds();
      RETURN_IF_ERROR(executor_.Run(*entry, batch).status());
      steps_.push_back({entry,
                        position,
                        std::ssize(ids),
                        start,
                        clock_.seconds() - start,
                        {executor_.seconds().begin(), executor_.seconds().end()}});
      executor_.cache().Trim(0, position + std::ssize(ids), options_.depth, kShortRewind);
    }
    return absl::OkStatus();
  }

  Executor& executor_;
  const ProfileOptions& options_;
  int64_t vocab_size_;
  Stopwatch clock_;
  int64_t drawn_ = 0;
  std::vector<profile::TimedStep> steps_;
};

struct Timed {
  std::shared_ptr<const Artifact> artifact;
  std::unique_ptr<Executor> executor;
  std::vector<profile::TimedStep> steps = {};
};

absl::StatusOr<Timed> TimeText(const std::shared_ptr<const Artifact>& artifact, const ProfileOptions& options) {
  const schema::Model& model = *artifact->manifest().model();
  const bool is_encoder = artifact->manifest().embedding() != nullptr;
  if (is_encoder && (options.generated_tokens.value_or(0) != 0 || options.depth != 0)) {
    return UsageError(options.model.name, " is an encoder, which takes a text in one step; leave out -n and -d");
  }
  const int64_t room = std::max<int64_t>(model.context_length() - options.depth, 1);
  const int64_t prompt = options.prompt_tokens.value_or(std::min<int64_t>(512, room));
  const int64_t generated = options.generated_tokens.value_or(is_encoder ? 0 : std::min<int64_t>(32, room));
  if (prompt + generated == 0)
    return UsageError("-p and -n are both 0, which leaves nothing to time; raise one of them");
  EngineFlags flags = options.engine;
  flags.context_size = options.depth + std::max(prompt, generated);
  if (flags.context_size > model.context_length()) {
    return Invalid("that needs ", flags.context_size, " tokens, and the model's context holds ", model.context_length(),
                   "; lower -p, -n or -d");
  }
  if (is_encoder) flags.chunk = prompt;

  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(*artifact, options.model, flags));
  ASSIGN_OR_RETURN(const StepOptions chosen, WithDefaults(engine, model));
  ASSIGN_OR_RETURN(auto executor, Executor::Create(artifact, chosen));
  ASSIGN_OR_RETURN(auto steps, Profiler(*executor, options, model.vocab_size())
                                   .Run(is_encoder ? EntryKind::Embed : EntryKind::Prefill, prompt, generated));
  return Timed{artifact, std::move(executor), std::move(steps)};
}

absl::StatusOr<Timed> TimeTower(const Artifact& artifact, const ProfileOptions& options) {
  ASSIGN_OR_RETURN(const schema::Tower* stored, NamedTower(artifact, options.model));
  const std::unique_ptr<schema::TowerT> tower(stored->UnPack());
  ASSIGN_OR_RETURN(const EngineOptions engine, StartEngine(artifact, options.model, options.engine));
  Timed timed;
  ASSIGN_OR_RETURN(timed.artifact, artifact.OpenTower(*stored));
  ASSIGN_OR_RETURN(timed.executor, Executor::Create(timed.artifact, TowerOptions(*tower, engine.pool, engine.devices)));
  Executor& executor = *timed.executor;
  RETURN_IF_ERROR(executor.StartTiming());
  const TowerRows piece = NoiseRows(*tower, NoiseSize::kTypical);
  const Stopwatch clock;
  for (int run = options.no_warmup ? 1 : 0; run < 2; ++run) {
    timed.steps.clear();
    std::span<const float> output;
    for (const schema::EntryPoint* entry : *executor.target().entry_points()) {
      ASSIGN_OR_RETURN(const Batch batch, TowerBatch(piece, *entry, output));
      const double start = clock.seconds();
      ASSIGN_OR_RETURN(const float* values, executor.Run(*entry, batch));
      output = {values, batch.wanted.size() * FirstOutput(*entry).width()};
      timed.steps.push_back({entry,
                             0,
                             batch.rows(),
                             start,
                             clock.seconds() - start,
                             {executor.seconds().begin(), executor.seconds().end()},
                             std::ssize(batch.wanted)});
      executor.cache().Trim(0, 0, 0);
    }
  }
  return timed;
}

// Measures a device's ceilings, and adds them to the report under `label`.
absl::StatusOr<Ceilings> CeilingsOf(const std::string& device, const std::string& cpu, StepOptions options,
                                    const std::string& label, nlohmann::json& report) {
  ASSIGN_OR_RETURN(options.devices.list, ParseDevices(device));
  ASSIGN_OR_RETURN(const auto probes, built_in::OpenProbes(cpu));
  ASSIGN_OR_RETURN(const Ceilings most, MeasureCeilings(probes, options));
  report["ceilings"][label] = {{"bytes", most.bytes},
                               {"float_multiply_adds", most.float_products},
                               {"integer_multiply_adds", most.integer_products},
                               {"matrix_multiply_adds", most.matrix_products}};
  return most;
}

absl::Status AddCeilings(const Placement& placement, const StepOptions& options, profile::Timeline& timeline,
                         nlohmann::json& report) {
  if (const std::string cpu = placement.target->name()->str(); !cpu.empty()) {
    const std::string label =
        Cat("cpu (", cpu, ", ", options.pool->size(), options.pool->size() == 1 ? " thread)" : " threads)");
    ASSIGN_OR_RETURN(timeline.cpu, CeilingsOf("cpu", cpu, options, label, report));
  }
  if (placement.gpu.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(timeline.gpu,
                   CeilingsOf(placement.device, "", options, Cat(placement.device, " (", placement.gpu, ")"), report));
  return absl::OkStatus();
}

}  // namespace

absl::Status Profile(const ProfileOptions& options) {
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(options.model));
  RETURN_IF_ERROR(CheckOutput(options.trace, options.model));
  std::unique_ptr<AtomicFile> trace;
  if (!options.trace.empty()) {
    ASSIGN_OR_RETURN(trace, AtomicFile::Create(options.trace));
  }
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kAnyToRun, path, options.model, options.engine));
  ASSIGN_OR_RETURN(Timed timed,
                   options.model.tower.empty() ? TimeText(artifact, options) : TimeTower(*artifact, options));
  const schema::Model& model = *timed.artifact->manifest().model();
  const Placement placement = timed.executor->placement();
  const StepOptions chosen = timed.executor->options();
  profile::Timeline timeline = {.target = *placement.target, .steps = std::move(timed.steps)};
  timed.executor.reset();  // The probes need the GPU's memory.

  nlohmann::json report = {{"model", model.name()->str()},
                           {"random_weights", artifact->manifest().random_weights()},
                           {"device", placement.device},
                           {"depth", options.depth},
                           {"ceilings", nlohmann::json::object()}};
  if (const absl::Status status =
          options.no_ceilings ? absl::OkStatus() : AddCeilings(placement, chosen, timeline, report);
      !status.ok()) {
    if (absl::IsCancelled(status)) return status;
    Notice(Cat("the device's ceilings could not be measured: ", status.message()));
  }
  report["entries"] = profile::Summarise(timeline);
  if (trace) {
    RETURN_IF_ERROR(trace->WriteAt(0, AsBytes(inspect::ToText(profile::Trace(timeline)))));
    RETURN_IF_ERROR(trace->Commit());
  }
  return Print(options.json ? inspect::ToText(report, 1) + "\n"
                            : Printable(profile::Tables(report, options.dispatches)));
}

}  // namespace gemcut::cli
