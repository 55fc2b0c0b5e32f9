#include "tools/debug/verify/verify.h"

#include "runtime/executor/engine.h"
#include "runtime/executor/step_checks.h"
#include "runtime/platform/system.h"
#include "runtime/tuning/tuner.h"
#include "tools/debug/verify/calibrated_weights.h"
#include "tools/debug/verify/device_values.h"
#include "tools/debug/verify/kernel_check.h"
#include "tools/debug/verify/stages.h"
#include "tools/debug/verify/stepping.h"
#include "tools/debug/verify/verify_tower.h"
#include "tools/driver/checkpoint_module.h"

namespace gemcut::verify {
namespace {

// The check of the graph holds every value of this many rows.
constexpr int64_t kRowsAtOnce = 16;

// The error allowed in the logits of an artifact whose dispatches cannot be compared one by one. Rounding alone stays
// well below it.
constexpr double kMaxDrift = 0.25;

// Some of a run's tokens, which go through an entry point together.
struct Span {
  const schema::EntryPoint* entry;
  int64_t first, rows;
  std::vector<float> logits = {};  // The last row's logits when the device runs without the reference.
};

class Verification {
 public:
  Verification(const Request& request, const Options& options, const Artifact& artifact, Executor& executor,
               mlir::MLIRContext& context)
      : request_(request),
        options_(options),
        artifact_(artifact),
        executor_(executor),
        context_(context),
        ids_(request.prompt) {}

  absl::StatusOr<nlohmann::json> Run(const Checkpoint& checkpoint, mlir::ModuleOp edited) {
    const Placement placement = executor_.placement();
    ASSIGN_OR_RETURN(const std::vector<Stage> stages, edited ? StagesOf(edited, *placement.target, options_.pipeline)
                                                             : MakeStages(context_, checkpoint, artifact_.manifest(),
                                                                          *placement.target, options_.pipeline));
    const LayerConfig& layer = checkpoint.config.layers.front();
    ASSIGN_OR_RETURN(SavedTensors tensors,
                     SavedTensors::Open(request_, layer.rope.adjacent_pairs ? layer.head_dim : 0));
    RETURN_IF_ERROR(RunDeviceAlone());
    report_ = {{"device", DeviceLabel(placement)},
               {"ids", ids_},
               {"same_fingerprint", artifact_.manifest().model()->fingerprint()->str() == checkpoint.fingerprint},
               {"edited", static_cast<bool>(edited)},
               {"first_position", request_.from_position},
               {"passes", stages.size() - 1}};
    ASSIGN_OR_RETURN(const WeightSource source, WithCalibratedWeights(*stages.front().module, artifact_,
                                                                      *placement.target, WeightsOf(checkpoint)));
    ASSIGN_OR_RETURN(report_["fault"], Check(stages, reference::Evaluator(source, executor_.options().pool), tensors));
    // Other checks may trip over what a race left in the caches, unless a kernel is wrong even alone.
    if (!race_.is_null() && (report_["fault"].is_null() || report_["fault"]["kind"] != "kernel"))
      report_["fault"] = race_;
    if (report_["fault"].is_null()) {
      ASSIGN_OR_RETURN(report_["fault"], FaultInWeights(artifact_));
    }
    RETURN_IF_ERROR(tensors.Save(ids_, report_));
    ASSIGN_OR_RETURN(const Fault difference, tensors.Compare(report_));
    if (report_["fault"].is_null()) report_["fault"] = difference;
    return report_;
  }

 private:
  bool is_encoder() const { return artifact_.manifest().embedding() != nullptr; }

  Step StepOf(const schema::EntryPoint* entry, int64_t first, int64_t rows) const {
    return {entry->name()->str(), ChunkAt(first, std::span(ids_).subspan(first, rows))};
  }

  void Trim(const Span& span) { executor_.cache().Trim(0, span.first + span.rows, 0, kShortRewind); }

  absl::Status RunOnDevice(Span& span) {
    const Batch batch = StepOf(span.entry, span.first, span.rows).batch;
    ASSIGN_OR_RETURN(const float* logits, executor_.Run(*span.entry, batch));
    const schema::Manifest& manifest = artifact_.manifest();
    span.logits.assign(logits, logits + (is_encoder() ? manifest.embedding()->size() : manifest.model()->vocab_size()));
    if (const float* states = executor_.Output(*span.entry, kStatesOutput);
        states != nullptr && span.first >= request_.from_position)
      states_.assign(states, states + FindOutput(*span.entry, kStatesOutput)->width());
    if (span.first >= request_.from_position && race_.is_null()) {
      ASSIGN_OR_RETURN(race_, FaultInBarriers(executor_, *span.entry, batch, span.logits, context_));
    }
    Trim(span);
    return absl::OkStatus();
  }

  // Runs the device alone, as `gemcut run` would. This cuts the prompt into spans, and chooses the tokens that follow
  // it.
  absl::Status RunDeviceAlone() {
    ASSIGN_OR_RETURN(const schema::EntryPoint* prefill,
                     executor_.FindEntry(is_encoder() ? EntryKind::Embed : EntryKind::Prefill));
    const int64_t prompt = std::ssize(request_.prompt);
    for (int64_t done = 0; done < prompt + request_.decoded; done += spans_.back().rows) {
      Span span = {prefill, done, 1};
      if (done < prompt) {
        const int64_t left = (done < request_.from_position ? std::min(prompt, request_.from_position) : prompt) - done;
        span.rows = is_encoder() ? left : executor_.RowsThatFit(*prefill, left, 1, done);
      } else {
        ASSIGN_OR_RETURN(span.entry, executor_.FindEntry(EntryKind::Decode));
        const std::vector<float>& logits = spans_.back().logits;
        ids_.push_back(static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin()));
      }
      if (done > 0 && done <= request_.from_position) spans_.back().logits = {};
      RETURN_IF_ERROR(RunOnDevice(spans_.emplace_back(span)));
    }
    executor_.cache().Trim(0, 0, 0);
    return absl::OkStatus();
  }

  // Reads back the cached keys and values that the first checked position attends to.
  absl::StatusOr<std::vector<reference::Cache>> CachesOfDevice(mlir::ModuleOp module) {
    std::vector<reference::Cache> caches;
    const ir::CacheNumbers numbers(module);
    for (const auto& takers : numbers.arguments()) {
      const mlir::Value argument = takers.front();
      reference::Cache& cache = caches.emplace_back(reference::EmptyCache(argument.getType()));
      const int64_t end = request_.from_position;
      const int64_t first = cache.window == 0 ? 0 : std::max<int64_t>(0, end - cache.window + 1);
      RETURN_IF_ERROR(ReadCache(executor_, caches.size() - 1, argument.getType(), first, end, cache));
    }
    return caches;
  }

  absl::StatusOr<Fault> CheckGraph(GraphCheck& graph, const Span& span) {
    const int64_t end = span.first + span.rows, most = is_encoder() ? span.rows : kRowsAtOnce;
    for (int64_t first = span.first; first < end; first += most) {
      options_.progress(first - request_.from_position, ids_.size() - request_.from_position);
      ASSIGN_OR_RETURN(Fault fault, graph.Run(StepOf(span.entry, first, std::min(most, end - first))));
      if (!fault.is_null()) return fault;
    }
    drift_ = std::max(drift_, RowErrors(AsRow(span.logits), AsRow(graph.logits())).front());
    report_["drift"] = Number(drift_);
    return Fault();
  }

  // The assistant's first guess after the last token that ran. `kernels` is null if they cannot be compared.
  absl::StatusOr<Fault> CheckAssistant(GraphCheck& graph, KernelCheck* kernels) {
    ASSIGN_OR_RETURN(const schema::EntryPoint* draft, executor_.FindEntry(EntryKind::Draft));
    const std::vector<float>& logits = spans_.back().logits;
    const auto next = static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());
    Step step = {draft->name()->str(), ChunkAt(std::ssize(ids_) - 1, {&next, 1})};
    step.batch.inputs = {{kStatesInput, states_},
                         {kRotaryPositionsInput, std::vector{static_cast<int32_t>(ids_.size())}}};
    ASSIGN_OR_RETURN(Fault fault, graph.Run(step));
    if (!fault.is_null() || kernels == nullptr) return fault;
    return kernels->Run(step);
  }

  absl::StatusOr<Fault> Check(std::span<const Stage> stages, const reference::Evaluator& evaluate,
                              SavedTensors& tensors) {
    const mlir::ModuleOp planned = *stages.back().module;
    const bool has_same_dispatches = HasDispatchesOf(*executor_.placement().target, planned);
    if (!has_same_dispatches && request_.from_position != 0) {
      return Invalid(artifact_.path(),
                     " has other dispatches or buffers than this gemcut makes, so its caches cannot be read; compile "
                     "it again, or leave out --from-position");
    }
    GraphCheck graph(stages, evaluate, tensors);
    KernelCheck kernels(planned, evaluate, executor_);
    auto span = spans_.begin();
    for (; span->first < request_.from_position; ++span) {
      Span unchecked = *span;
      RETURN_IF_ERROR(RunOnDevice(unchecked));
    }
    ASSIGN_OR_RETURN(const std::vector<reference::Cache> caches, CachesOfDevice(planned));
    graph.StartFrom(caches);
    kernels.StartFrom(caches);

    Fault fault;
    for (; span != spans_.end() && fault.is_null(); ++span) {
      ASSIGN_OR_RETURN(fault, CheckGraph(graph, *span));
      if (!fault.is_null() || !has_same_dispatches) continue;
      ASSIGN_OR_RETURN(fault, kernels.Run(StepOf(span->entry, span->first, span->rows)));
      Trim(*span);
    }
    if (fault.is_null() && artifact_.manifest().assistant() != nullptr) {
      ASSIGN_OR_RETURN(fault, CheckAssistant(graph, has_same_dispatches ? &kernels : nullptr));
    }
    report_["entries"] = kernels.Errors();
    if (!fault.is_null() || (has_same_dispatches ? std::isfinite(drift_) : drift_ <= kMaxDrift)) return fault;
    return Fault{
        {"kind", "artifact"},
        {"cause",
         has_same_dispatches
             ? "each dispatch is right alone, but together they give logits that are not finite"
             : "its logits are far from the reference's, and its dispatches are not those that this gemcut makes"}};
  }

  const Request& request_;
  const Options& options_;
  const Artifact& artifact_;
  Executor& executor_;
  mlir::MLIRContext& context_;
  std::vector<int32_t> ids_;
  std::vector<Span> spans_;
  double drift_ = 0;
  Fault race_;                 // The first step whose results depend on its barriers.
  std::vector<float> states_;  // The last row's, if the model has an assistant.
  nlohmann::json report_;
};

}  // namespace

absl::StatusOr<nlohmann::json> Verify(const Request& request, const Options& options) {
  ASSIGN_OR_RETURN(const auto artifact, Artifact::Open(request.artifact));
  const std::unique_ptr<mlir::MLIRContext> context = MakeContext();
  ASSIGN_OR_RETURN(const Source source, OpenSource(*context, *artifact, request));
  const Checkpoint& checkpoint = source.checkpoint;
  if (!request.tower.empty()) return VerifyTower(request, options, *artifact, checkpoint);
  const schema::Model& model = *artifact->manifest().model();
  RETURN_IF_ERROR(CheckTokenIds(request.prompt, model.vocab_size()));
  const int64_t length = std::ssize(request.prompt) + request.decoded;
  if (length > model.context_length()) {
    return Invalid("the prompt and --decode come to ", length, " tokens, and the context holds ",
                   model.context_length(), "; give fewer");
  }
  if (request.from_position >= length) {
    return Invalid("--from-position ", request.from_position, " leaves none of the ", length,
                   " tokens to check; lower it, or raise --decode");
  }
  EngineOptions engine = {.context_size = length, .chunk = checkpoint.config.embedding ? length : request.chunk};
  ASSIGN_OR_RETURN(engine.pool, StartThreads(ThreadsOrDefault(request.threads)));
  ASSIGN_OR_RETURN(engine.devices.list, ParseDevices(request.device));
  if (!request.no_tuning) engine.devices.tune = UseStoredSchedules;
  ASSIGN_OR_RETURN(const StepOptions chosen, WithDefaults(engine, model));
  ASSIGN_OR_RETURN(const auto executor, Executor::Create(artifact, chosen));
  return Verification(request, options, *artifact, *executor, *context).Run(checkpoint, *source.edited);
}

}  // namespace gemcut::verify
