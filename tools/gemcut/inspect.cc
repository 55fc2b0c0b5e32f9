// gemcut inspect: describes a checkpoint or an artifact, as text, JSON or a page.
#include "frontend/open/open.h"
#include "models/registry.h"
#include "runtime/artifact/adapter.h"
#include "runtime/artifact/checked_files.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/debug/inspect/description.h"
#include "tools/debug/inspect/listings.h"
#include "tools/debug/inspect/page.h"
#include "tools/debug/inspect/summary.h"
#include "tools/gemcut/compiler.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/device_plan.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sample_prompt.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

absl::Status CheckContextFlag(const InspectOptions& options, int64_t most) {
  if (options.context_size <= most) return absl::OkStatus();
  return Invalid("a context of ", options.context_size,
                 " tokens is past what this model supports; give --ctx-size from 1 to ", most);
}

// Compiles a checkpoint for its first device, into "ir" and "stage" of the folder. No weight is read.
absl::Status DumpUpTo(const char* stage, const std::filesystem::path& path, const InspectOptions& options,
                      const TemporaryFolder& scratch) {
  ASSIGN_OR_RETURN(ModelOptions model, WithPartsLocated(options.model));
  ASSIGN_OR_RETURN(model, PlanDevices(path, model, {.context_size = options.context_size}, Purpose::kKeep));
  for (std::string* list : {&model.device, &model.cpu}) list->resize(std::min(list->find(','), list->size()));
  model.compile_to = stage;
  model.dump_ir = (scratch / "ir").string();
  model.dump_layers.clear();
  return RunCompiler(path, model, scratch / "stage").status();
}

// The artifact itself, unless --tower names one inside it.
absl::StatusOr<std::shared_ptr<const Artifact>> PartToInspect(const std::filesystem::path& path,
                                                              const InspectOptions& options) {
  ASSIGN_OR_RETURN(auto artifact,
                   OpenArtifact(Accepts::kAnyToKeep, path, options.model, {.context_size = options.context_size}));
  if (options.model.tower.empty()) return artifact;
  ASSIGN_OR_RETURN(const schema::Tower* tower, NamedTower(*artifact, options.model));
  return artifact->OpenTower(*tower);
}

absl::Status CheckWithTowers(const Artifact& artifact) {
  ProgressBar bar("checking weights", ProgressBar::Unit::kBytes);
  RETURN_IF_ERROR(CheckAndRemember(artifact, [&](uint64_t done, uint64_t total) { bar.Update(done, total); }));
  for (const schema::Tower* tower : OrEmpty(artifact.manifest().towers())) {
    ASSIGN_OR_RETURN(const auto inner, artifact.OpenTower(*tower));
    RETURN_IF_ERROR(CheckAndRemember(*inner, [&](uint64_t done, uint64_t total) { bar.Update(done, total); }));
  }
  return absl::OkStatus();
}

// Adds the text of every token that the trace names.
absl::Status AddTokenTexts(Bytes tokenizer, nlohmann::json& trace) {
  trace["tokens"] = nlohmann::json::object();
  if (tokenizer.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tokenizer opened, Tokenizer::Open(tokenizer));
  std::set<int32_t> ids = trace["ids"];
  const auto add = [&](const nlohmann::json& positions) {
    for (const nlohmann::json& ranked : positions) {
      for (const nlohmann::json& pair : ranked) ids.insert(pair[0].get<int32_t>());
    }
  };
  if (trace.contains("nearest")) add(trace["nearest"]);
  if (trace.contains("predictions")) std::ranges::for_each(trace["predictions"], add);
  for (const int32_t id : ids) trace["tokens"][Cat(id)] = opened.TokenText(id);
  return absl::OkStatus();
}

absl::StatusOr<nlohmann::json> TraceOf(const std::filesystem::path& path, const InspectOptions& options,
                                       const schema::Model& model, const std::filesystem::path& dumps) {
  constexpr size_t kMostTokensToTrace = 64;  // The page grows with their square.
  ASSIGN_OR_RETURN(const ModelOptions located, WithPartsLocated(options.model));
  ASSIGN_OR_RETURN(const std::filesystem::path graph, inspect::FirstGraphIn(dumps));
  verify::Request request = {.task = verify::Task::kTrace,
                             .checkpoint = path.string(),
                             .graph = graph.string(),
                             .adapter_rank = located.lora_rank == 0 ? 0 : SlotRankFor(located.lora_rank),
                             .assistant = located.draft,
                             .mmproj = located.mmproj,
                             .adapter = located.lora};
  ASSIGN_OR_RETURN(const std::string tokenizer, ReadCheckpointTokenizer(path));
  ASSIGN_OR_RETURN(request.prompt, PromptIds(options.prompt, options.model, AsBytes(tokenizer), model.vocab_size(),
                                             std::min<int64_t>(kSampleTokens, model.context_length())));
  if (request.prompt.size() > kMostTokensToTrace)
    return Invalid("the prompt has ", request.prompt.size(), " tokens, and the page shows at most ", kMostTokensToTrace,
                   "; shorten it");
  ASSIGN_OR_RETURN(nlohmann::json trace, RunDebugTask(request));
  RETURN_IF_ERROR(AddTokenTexts(AsBytes(tokenizer), trace));
  return trace;
}

absl::StatusOr<inspect::Page> PageOf(const std::filesystem::path& path, const InspectOptions& options) {
  const bool traces = options.activations || options.prompt.text || options.prompt.ids;
  if (traces && Artifact::Resembles(path))
    return UsageError(path, " is compiled, and activations need a checkpoint; name the one that it was compiled from");
  if (traces && (options.model.random_weights || !options.model.tower.empty()))
    return UsageError("activations come from the text model's own weights; leave out --tower and --random-weights");
  if (Artifact::Resembles(path)) {
    ASSIGN_OR_RETURN(const auto artifact, PartToInspect(path, options));
    if (IsEmpty(artifact->manifest().targets())) return Invalid(path, " has no target; recompile the checkpoint");
    RETURN_IF_ERROR(CheckContextFlag(options, artifact->manifest().model()->context_length()));
    inspect::Page page(inspect::Describe(artifact->manifest(), options.context_size));
    page.AddSources(*artifact);
    return page;
  }
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  RETURN_IF_ERROR(DumpUpTo("kernels", path, options, *scratch));
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(*scratch / "stage"));
  const schema::Manifest& manifest = *schema::GetManifest(file->bytes().data());
  RETURN_IF_ERROR(CheckContextFlag(options, manifest.model()->context_length()));
  inspect::Page page(inspect::Describe(manifest, options.context_size));
  RETURN_IF_ERROR(page.AddDump(*scratch / "ir"));
  if (!traces) return page;
  ASSIGN_OR_RETURN(nlohmann::json trace, TraceOf(path, options, *manifest.model(), *scratch / "ir"));
  page.AddTrace(std::move(trace));
  return page;
}

absl::Status WritePage(const std::filesystem::path& path, const InspectOptions& options) {
  if (options.check || !options.model.dump_ir.empty()) {
    return UsageError("--html goes with neither --check nor --dump-ir; run each by itself");
  }
  RETURN_IF_ERROR(CheckOutput(options.html, options.model, {options.timings, options.errors}));
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(options.html));
  ASSIGN_OR_RETURN(inspect::Page page, PageOf(path, options));
  if (!options.timings.empty()) RETURN_IF_ERROR(page.AddOverlay("timings", options.timings));
  if (!options.errors.empty()) RETURN_IF_ERROR(page.AddOverlay("errors", options.errors));
  RETURN_IF_ERROR(file->WriteAt(0, AsBytes(page.Html())));
  return file->Commit();
}

absl::StatusOr<nlohmann::json> FusionsOf(const std::filesystem::path& path, const InspectOptions& options,
                                         const nlohmann::json& model) {
  if (Artifact::Resembles(path)) {
    Notice("an artifact keeps only its kernels; name its checkpoint to see what was declined");
    return inspect::FusionsOfKernels(model);
  }
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  RETURN_IF_ERROR(DumpUpTo("join-prologues", path, options, *scratch));
  return inspect::ReadFusions(*scratch / "ir");
}

}  // namespace

absl::Status Inspect(const InspectOptions& options) {
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(options.model));
  if (!options.html.empty()) return WritePage(path, options);
  nlohmann::json model;
  std::string summary;
  std::shared_ptr<const Artifact> artifact;
  // With --fusions, the compile flags are for the passes alone.
  const bool passes_will_do =
      options.fusions && !Artifact::Resembles(path) && options.model.dump_ir.empty() && options.model.tower.empty();
  if (!options.check && !options.dispatches && (passes_will_do || IsPlainCheckpoint(path, options.model))) {
    ASSIGN_OR_RETURN(Checkpoint checkpoint, OpenCheckpointFor(path, options.model));
    RETURN_IF_ERROR(AttachTowers(options.model.mmproj, models::Registry(), checkpoint));
    RETURN_IF_ERROR(CheckContextFlag(options, checkpoint.config.context_length));
    model = inspect::Describe(checkpoint, options.context_size);
    ASSIGN_OR_RETURN(summary, inspect::Summarise(checkpoint, model));
  } else {
    ASSIGN_OR_RETURN(artifact, PartToInspect(path, options));
    RETURN_IF_ERROR(CheckContextFlag(options, artifact->manifest().model()->context_length()));
    model = inspect::Describe(artifact->manifest(), options.context_size);
    model["format_version"] = artifact->format_version();
    ASSIGN_OR_RETURN(summary, inspect::Summarise(*artifact, model));
  }
  if (!options.json) RETURN_IF_ERROR(Print(summary));
  if (options.check) {
    RETURN_IF_ERROR(CheckWithTowers(*artifact));
    model["weights_checked"] = true;
  }
  if (options.fusions) {
    ASSIGN_OR_RETURN(nlohmann::json fusions, FusionsOf(path, options, model));
    model["fusions"] = std::move(fusions);
  }
  if (options.json) return Print(inspect::ToText(model, 1) + "\n");
  return Print(Cat(options.check ? inspect::ChecksumsRow() : "", options.tensors ? inspect::ListTensors(model) : "",
                   options.dispatches ? inspect::ListDispatches(model) : "",
                   options.fusions ? inspect::ListFusions(model["fusions"]) : ""));
}

}  // namespace gemcut::cli
