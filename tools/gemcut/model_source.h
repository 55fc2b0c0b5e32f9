// Turns a MODEL argument into a runnable model, downloading and compiling it as needed.
#pragma once

#include <filesystem>
#include <memory>

#include "frontend/checkpoint/checkpoint.h"
#include "runtime/artifact/artifact.h"
#include "runtime/executor/engine.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/gemcut/hub_source.h"
#include "tools/gemcut/verbs.h"
#include "tools/outputs/output_check.h"

namespace gemcut::cli {

// The artifact or checkpoint that `options` name. A local file comes before a repository of the same name. For
// an adapter's folder, it is the base model.
absl::StatusOr<std::filesystem::path> Locate(const ModelOptions& options, Need need = Need::kModel);

// Returns the options with `draft` and `lora` resolved to absolute paths, downloading them if needed.
absl::StatusOr<ModelOptions> WithPartsLocated(ModelOptions options);

// Whether `path`, from Locate, is a checkpoint with no compile flags, and so can be described without compiling.
bool IsPlainCheckpoint(const std::filesystem::path& path, const ModelOptions& options);

// Refuses an `output` that would change any model, or replace a file that a compile flag names or one of `inputs`.
absl::Status CheckOutput(const std::filesystem::path& output, const ModelOptions& model,
                         std::vector<std::filesystem::path> inputs = {}, OutputKind kind = OutputKind::kOther);

// Refuses --random-weights, for a verb that gives a model's results.
absl::Status CheckAsksForRealWeights(const ModelOptions& options);

// OpenCheckpoint, with or without random weights.
absl::StatusOr<Checkpoint> OpenCheckpointFor(const std::filesystem::path& path, const ModelOptions& options);

// The models that a verb accepts. Only kAnyToKeep accepts damaged weights or a missing GPU, as it runs nothing.
enum class Accepts { kAnyToKeep, kAnyToRun, kGenerator, kEncoder, kReranker };

// Opens the artifact at `path`, or compiles the checkpoint there into the cache. A GPU must have room for `engine`.
// A model of the wrong kind is refused without compiling it.
absl::StatusOr<std::shared_ptr<const Artifact>> OpenArtifact(Accepts kind, const std::filesystem::path& path,
                                                             const ModelOptions& options,
                                                             const EngineFlags& engine = {});

// The tower that --tower names.
absl::StatusOr<const schema::Tower*> NamedTower(const Artifact& artifact, const ModelOptions& options);

// Locate and OpenArtifact, for a verb that gives a model's results and so refuses random weights.
absl::StatusOr<std::shared_ptr<const Artifact>> OpenForResults(Accepts kind, const ModelOptions& options,
                                                               const EngineFlags& engine);

// Reads any adapter, and starts the threads that the flags ask for unless it is given some.
absl::StatusOr<EngineOptions> StartEngine(const Artifact& artifact, const ModelOptions& model, const EngineFlags& flags,
                                          std::shared_ptr<ThreadPool> pool = nullptr);

// StartEngine and LoadModel.
absl::StatusOr<std::unique_ptr<Model>> Load(std::shared_ptr<const Artifact> artifact, const ModelOptions& model,
                                            const EngineFlags& flags);

// Refuses a model that has no tokenizer. `bytes` must outlive the result.
absl::StatusOr<Tokenizer> OpenTokenizer(Bytes bytes, const ModelOptions& options);

// The tokenizer.fbs buffer of a checkpoint, which need have no weights. Empty if it has no tokenizer.
absl::StatusOr<std::string> ReadCheckpointTokenizer(const std::filesystem::path& path);

}  // namespace gemcut::cli
