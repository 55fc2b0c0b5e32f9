#include "tools/gemcut/model_source.h"

#include <cerrno>
#include <optional>

#include "frontend/checkpoint/errors.h"
#include "frontend/checkpoint/towers.h"
#include "frontend/gguf/config.h"
#include "frontend/gguf/metadata.h"
#include "frontend/huggingface/weight_files.h"
#include "frontend/open/open.h"
#include "frontend/open/resolve.h"
#include "frontend/tokenizer/read_tokenizer.h"
#include "models/registry.h"
#include "runtime/artifact/checked_files.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/devices/cpu/cpu_device.h"
#include "runtime/platform/paths.h"
#include "runtime/platform/system.h"
#include "tools/cache/compile_cache.h"
#include "tools/gemcut/adapter_source.h"
#include "tools/gemcut/compiler.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/device_plan.h"
#include "tools/terminal/progress_bar.h"

namespace gemcut::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<CompileRequest> Request(const fs::path& checkpoint, ModelOptions options) {
  options.dump_ir.clear();  // The dump flags do not change the artifact.
  options.dump_layers.clear();
  options.tower.clear();
  if (std::error_code ignored; !options.mmproj.empty()) options.mmproj = fs::absolute(options.mmproj, ignored).string();
  if (std::error_code ignored; !options.calibrate.empty())
    options.calibrate = fs::weakly_canonical(options.calibrate, ignored).string();
  CompileRequest request = {.checkpoint = checkpoint, .source = options.name, .flags = CompileFlags(options)};
  ASSIGN_OR_RETURN(request.compiler, CompilerIdentity(options));
  return request;
}

absl::Status CheckKind(Accepts wanted, bool is_encoder, bool is_reranker, const std::string& name) {
  if ((wanted == Accepts::kGenerator || wanted == Accepts::kEncoder) && is_reranker) {
    return Invalid(name, " is a reranker, which only scores documents for a query; use `gemcut rerank`");
  }
  if (wanted == Accepts::kReranker && !is_reranker) {
    return Invalid(name, " is no reranker; name a cross-encoder, such as cross-encoder/ms-marco-MiniLM-L6-v2");
  }
  if (wanted == Accepts::kGenerator && is_encoder) {
    return Invalid(name, " is an encoder, which gives embeddings and predicts no tokens; use `gemcut embed`");
  }
  if (wanted == Accepts::kEncoder && !is_encoder) {
    return Invalid(name, " generates text and gives no embeddings; use `gemcut run`, or name an encoder");
  }
  return absl::OkStatus();
}

// Avoids a useless compile. If the checkpoint cannot be read, the compiler reports why.
absl::Status CheckKindOfCheckpoint(Accepts wanted, const fs::path& path, const ModelOptions& options) {
  const std::string& name = options.name;
  const absl::StatusOr<Checkpoint> checkpoint = OpenCheckpointFor(path, options);
  if (checkpoint.ok() && checkpoint->config.draft) return AssistantAlone(name, checkpoint->family->title);
  return checkpoint.ok()
             ? CheckKind(wanted, checkpoint->config.embedding.has_value(), checkpoint->config.IsReranker(), name)
             : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Artifact>> OpenChecked(const fs::path& path) {
  ASSIGN_OR_RETURN(auto artifact, Artifact::Open(path));
  ProgressBar bar("checking weights", ProgressBar::Unit::kBytes);
  RETURN_IF_ERROR(CheckWeightsOnce(*artifact, [&](uint64_t done, uint64_t total) { bar.Update(done, total); }));
  return artifact;
}

// The least rank of slots that the adapters fit and that the cache has already, or else the one in `options`.
int64_t CompiledRank(const CompileCache& cache, const fs::path& checkpoint, ModelOptions options) {
  const int64_t least = SlotRankFor(options.lora_rank);
  for (options.lora_rank = least; options.lora_rank <= kMostAdapterRank; options.lora_rank *= 2) {
    if (const auto request = Request(checkpoint, options); request.ok() && cache.Has(*request))
      return options.lora_rank;
  }
  return least;
}

absl::StatusOr<std::shared_ptr<const Artifact>> OpenCached(const fs::path& named, const ModelOptions& given,
                                                           const EngineFlags& engine, Accepts kind) {
  ASSIGN_OR_RETURN(const fs::path checkpoint, ResolveCheckpoint(named));
  RETURN_IF_ERROR(CheckNoAdapter(checkpoint));
  ASSIGN_OR_RETURN(const ModelOptions located, WithPartsLocated(given));
  ASSIGN_OR_RETURN(ModelOptions options, PlanDevices(checkpoint, located, engine,
                                                     kind == Accepts::kAnyToKeep ? Purpose::kKeep : Purpose::kRun));
  ASSIGN_OR_RETURN(const fs::path folder, CompileCache::DefaultFolder());
  const CompileCache cache(folder);
  if (given.lora_rank == 0 && options.lora_rank != 0) options.lora_rank = CompiledRank(cache, checkpoint, options);
  ASSIGN_OR_RETURN(const CompileRequest request, Request(checkpoint, options));
  bool fresh = false;
  const auto compile = [&](const fs::path& output) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(CheckKindOfCheckpoint(kind, checkpoint, options));
    Notice(Cat("compiling ", options.name));
    fresh = true;
    return RunCompiler(checkpoint, options, output);
  };
  const auto on_wait = [&] { Notice(Cat("waiting for another gemcut to finish compiling ", options.name)); };
  ASSIGN_OR_RETURN(const fs::path path, cache.GetOrCompile(request, compile, on_wait));
  if (!fresh) {
    auto artifact = OpenChecked(path);
    if (artifact.ok() ? options.dump_ir.empty() : absl::IsCancelled(artifact.status())) return artifact;
    if (!artifact.ok()) Notice(Cat("the compiled copy of ", options.name, " in the cache is damaged"));
    if (std::error_code error; !fs::remove(path, error) && error) return FileError("remove", path, error.value());
    RETURN_IF_ERROR(cache.GetOrCompile(request, compile, on_wait).status());
  }
  ASSIGN_OR_RETURN(auto artifact, Artifact::Open(path));
  RememberAsRight(*artifact);
  return artifact;
}

absl::StatusOr<fs::path> LocateAsNamed(const ModelOptions& options, Need need) {
  fs::path path = options.name;
  std::error_code error;
  if (Exists(path, error)) {
    ModelOptions compiling = options;
    compiling.device.clear();  // --device is allowed, because it also chooses among an artifact's targets.
    compiling.tower.clear();
    const std::vector<std::string> flags = CompileFlags(compiling);
    if (flags.empty() || !Artifact::Resembles(path)) return path;
    if (flags.front() == "--draft") {
      return UsageError(path, " is already compiled, and an assistant must be compiled with its model; ",
                        "leave out --draft, or name the model's checkpoint instead");
    }
    return UsageError(path, " is already compiled, so ", flags.front(),
                      " cannot apply; leave it out, or name the checkpoint instead");
  }
  // A URL may be too long for a path.
  if (error && error != std::errc::filename_too_long) return FileError("open", path, error.value());
  if (options.random_weights) return Download(options.name, Need::kDescription);
  if (options.text_only || !options.mmproj.empty()) return Download(options.name, Need::kTextModel);
  return Download(options.name, CompileFlags(options).empty() ? need : Need::kModel);
}

}  // namespace

absl::Status CheckAsksForRealWeights(const ModelOptions& options) {
  if (!options.random_weights) return absl::OkStatus();
  return UsageError("with --random-weights the results would mean nothing; leave it out, or use `gemcut bench`");
}

absl::StatusOr<Checkpoint> OpenCheckpointFor(const fs::path& path, const ModelOptions& options) {
  return OpenCheckpoint(path, models::Registry(),
                        options.random_weights ? WeightValues::kRandom : WeightValues::kStored);
}

absl::StatusOr<fs::path> Locate(const ModelOptions& options, Need need) {
  RETURN_IF_ERROR(DeviceOptionsOf(options).status());
  if (!options.dump_layers.empty() && options.dump_ir.empty() && options.compile_to.empty()) {
    return UsageError("--layers narrows a dump; add --dump-ir or --compile-to, or for a GPU's share use --gpu-layers");
  }
  if (options.random_weights && !options.draft.empty()) {
    return UsageError("no draft would be accepted with --random-weights; leave out --draft");
  }
  RETURN_IF_ERROR(CheckAdapterFlags(options));
  const auto locate = [need](const ModelOptions& named) { return LocateAsNamed(named, need); };
  ASSIGN_OR_RETURN(const fs::path path, locate(options));
  return LocateBase(path, options, locate);
}

absl::StatusOr<ModelOptions> WithPartsLocated(ModelOptions options) {
  ASSIGN_OR_RETURN(options, WithAdaptersLocated(std::move(options)));
  if (options.draft.empty()) return options;
  ASSIGN_OR_RETURN(const fs::path named, Locate({.name = options.draft}, Need::kTextModel));
  ASSIGN_OR_RETURN(const fs::path path, ResolveCheckpoint(named));
  if (Artifact::Resembles(path)) {
    return UsageError(path, " is already compiled, so it is no assistant; give it as --draft to `gemcut run` instead");
  }
  // A canonical path gives the draft one cache entry. A file keeps its name, which locates its other parts.
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  const fs::path folder = fs::canonical(is_folder ? path : fs::path(".") / path.parent_path(), error);
  if (error) return FileError("open", path, error.value());
  options.draft = (is_folder ? folder : folder / path.filename()).string();
  return options;
}

bool IsPlainCheckpoint(const fs::path& path, const ModelOptions& options) {
  return CompileFlags(options).empty() && !Artifact::Resembles(path);
}

absl::Status CheckOutput(const fs::path& output, const ModelOptions& model, std::vector<fs::path> inputs,
                         OutputKind kind) {
  std::vector<fs::path> models;
  if (std::error_code ignored; Exists(output, ignored)) {
    ASSIGN_OR_RETURN(models.emplace_back(), Locate(model));
    if (!model.draft.empty()) {
      ASSIGN_OR_RETURN(models.emplace_back(), Locate({.name = model.draft}, Need::kTextModel));
    }
  }
  inputs.insert(inputs.end(), {model.profile, model.compile_from, model.calibrate, model.mmproj});
  if (!models.empty()) {
    ASSIGN_OR_RETURN(const ModelOptions located, WithAdaptersLocated(model));
    models.emplace_back(located.lora);
  }
  const absl::Status status = CheckOutputSparesInputs(output, kind, models, inputs);
  return status.ok() ? status : UsageError(status.message());
}

absl::StatusOr<std::shared_ptr<const Artifact>> OpenArtifact(Accepts kind, const fs::path& path,
                                                             const ModelOptions& options, const EngineFlags& engine) {
  const auto open = kind == Accepts::kAnyToKeep ? Artifact::Open : OpenChecked;
  ASSIGN_OR_RETURN(auto artifact, Artifact::Resembles(path) ? open(path) : OpenCached(path, options, engine, kind));
  const absl::Status is_kind =
      CheckKind(kind, artifact->manifest().embedding() != nullptr, IsReranker(artifact->manifest()), options.name);
  // CheckKind's remedy names a verb that refuses random weights.
  if (!is_kind.ok() && artifact->manifest().random_weights())
    return Invalid(CauseOf(is_kind), "; time its random weights with `gemcut profile`");
  RETURN_IF_ERROR(is_kind);
  return artifact;
}

absl::StatusOr<const schema::Tower*> NamedTower(const Artifact& artifact, const ModelOptions& options) {
  const schema::Manifest& manifest = artifact.manifest();
  for (const schema::Tower* tower : OrEmpty(manifest.towers())) {
    if (TowerName(tower->modality()) == options.tower) return tower;
  }
  return Invalid(options.name, " has no ", options.tower, " tower",
                 manifest.why_no_towers() == nullptr ? "; leave out --tower" : ": " + manifest.why_no_towers()->str());
}

absl::StatusOr<std::shared_ptr<const Artifact>> OpenForResults(Accepts kind, const ModelOptions& options,
                                                               const EngineFlags& engine) {
  ASSIGN_OR_RETURN(const fs::path path, Locate(options));
  RETURN_IF_ERROR(CheckAsksForRealWeights(options));
  ASSIGN_OR_RETURN(auto artifact, OpenArtifact(kind, path, options, engine));
  RETURN_IF_ERROR(CheckWeightsAreReal(*artifact));
  return artifact;
}

absl::StatusOr<EngineOptions> StartEngine(const Artifact& artifact, const ModelOptions& model, const EngineFlags& flags,
                                          std::shared_ptr<ThreadPool> pool) {
  ASSIGN_OR_RETURN(auto adapter, ReadOwnAdapter(artifact, model));
  if (!pool) {
    ASSIGN_OR_RETURN(pool, StartThreads(ThreadsOrDefault(flags.threads)));
  }
  ASSIGN_OR_RETURN(DeviceOptions devices, DeviceOptionsOf(model));
  return EngineOptions{std::move(pool),    flags.context_size, flags.chunk,
                       std::move(devices), std::move(adapter), std::ssize(model.named_adapters)};
}

absl::StatusOr<std::unique_ptr<Model>> Load(std::shared_ptr<const Artifact> artifact, const ModelOptions& model,
                                            const EngineFlags& flags) {
  ASSIGN_OR_RETURN(const EngineOptions options, StartEngine(*artifact, model, flags));
  return LoadModel(std::move(artifact), options);
}

absl::StatusOr<Tokenizer> OpenTokenizer(Bytes bytes, const ModelOptions& options) {
  if (!bytes.empty()) return Tokenizer::Open(bytes);
  return Invalid(options.name, " has no tokenizer, so it cannot read text; ",
                 "use a checkpoint with a tokenizer from docs/tokenizers.md");
}

absl::StatusOr<std::string> ReadCheckpointTokenizer(const fs::path& named) {
  ASSIGN_OR_RETURN(const fs::path path, ResolveCheckpoint(named));
  if (const std::optional<fs::path> folder = HfFolderOf(path)) {
    ASSIGN_OR_RETURN(std::string tokenizer, ReadTokenizer({.path = *folder}));
    if (tokenizer.empty()) RETURN_IF_ERROR(FindWeights(*folder).status());  // The folder may not hold a model at all.
    return tokenizer;
  }
  if (auto gguf = GgufFile::Open(path); gguf.ok() && (*gguf)->Has("tokenizer.ggml.model")) {
    const Family* family = FindGgufFamily(MetadataOf(**gguf), models::Registry());
    return ReadTokenizer({.path = path, .family = family, .gguf = *std::move(gguf)});
  }
  ASSIGN_OR_RETURN(const Checkpoint checkpoint,
                   OpenCheckpoint(path, models::Registry()));  // It may be a later part of a split file.
  return ReadTokenizer(checkpoint);
}

}  // namespace gemcut::cli
