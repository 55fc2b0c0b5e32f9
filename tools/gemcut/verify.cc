// gemcut verify: has the compiler's program run a model beside the reference interpreter.
#include "runtime/artifact/random_weights.h"
#include "tools/debug/inspect/description.h"
#include "tools/debug/inspect/verdict.h"
#include "tools/debug/verify/request.h"
#include "tools/gemcut/compiler.h"
#include "tools/gemcut/compiler_process.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sample_prompt.h"
#include "tools/gemcut/text_input.h"

namespace gemcut::cli {
namespace {

absl::StatusOr<std::vector<int32_t>> PromptToVerify(const Artifact& artifact, const VerifyOptions& options,
                                                    int64_t decoded) {
  PromptFlags prompt = options.prompt;
  if (!prompt.text && !prompt.ids && !options.against.empty()) {
    ASSIGN_OR_RETURN(prompt.ids, ReadText(std::filesystem::path(options.against) / "ids.txt"));
  }
  const schema::Model& model = *artifact.manifest().model();
  const int64_t room = std::max<int64_t>(model.context_length() - decoded, 1);
  return PromptIds(prompt, options.model, artifact.tokenizer(), model.vocab_size(),
                   std::min(options.from_position + kSampleTokens, room));
}

// Fills in the artifact, and the checkpoints that it comes from.
absl::StatusOr<std::shared_ptr<const Artifact>> OpenWithSource(const VerifyOptions& options, verify::Request& request) {
  RETURN_IF_ERROR(CheckAsksForRealWeights(options.model));
  if (!Artifact::Resembles(options.model.name)) RETURN_IF_ERROR(Locate(options.model).status());
  ASSIGN_OR_RETURN(ModelOptions model, WithPartsLocated(options.model));
  request.adapter = model.lora;
  model.lora = Artifact::Resembles(model.name) ? "" : options.model.lora;
  request.assistant = model.draft;
  request.mmproj = model.mmproj;
  if (Artifact::Resembles(model.name)) model.draft = model.mmproj = "";  // They then only name sources.
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(model));
  request.checkpoint = path.string();
  if (const auto artifact = Artifact::Open(path); artifact.ok()) RETURN_IF_ERROR(CheckWeightsAreReal(**artifact));
  if (Artifact::Resembles(path) == options.source.empty()) {
    return options.source.empty()
               ? UsageError(path, " is compiled, and the reference needs its checkpoint; name that with --source")
               : UsageError(path, " is a checkpoint, and so its own source; leave out --source");
  }
  if (!options.source.empty()) {
    ASSIGN_OR_RETURN(const std::filesystem::path source, Locate({.name = options.source}));
    request.checkpoint = source.string();
  }
  ASSIGN_OR_RETURN(auto artifact, OpenArtifact(Accepts::kAnyToKeep, path, model, options.engine));
  request.artifact = artifact->path().string();
  return artifact;
}

}  // namespace

absl::Status Verify(const VerifyOptions& options) {
  RETURN_IF_ERROR(CheckSystemCompiles(""));
  if (std::error_code ignored;
      !options.save.empty() && std::filesystem::equivalent(options.save, options.against, ignored)) {
    return UsageError("--save would overwrite what --against reads; give them different folders");
  }
  verify::Request request = {.tower = options.model.tower,
                             .device = options.model.gpu_layers == 0 ? "cpu" : options.model.device,
                             .chunk = options.engine.chunk,
                             .from_position = options.from_position,
                             .threads = options.engine.threads,
                             .save = options.save,
                             .against = options.against,
                             .patterns = options.patterns,
                             .tolerance = options.tolerance,
                             .no_tuning = options.model.no_tuning,
                             .unedited = options.unedited};
  ASSIGN_OR_RETURN(const auto artifact, OpenWithSource(options, request));
  if (!request.tower.empty()) RETURN_IF_ERROR(NamedTower(*artifact, options.model).status());
  const bool is_encoder = artifact->manifest().embedding() != nullptr;
  if (is_encoder && (options.decoded.value_or(0) != 0 || options.from_position != 0)) {
    return UsageError(options.model.name,
                      " is an encoder, which takes a text in one step; leave out --decode and --from-position");
  }
  request.decoded = options.decoded.value_or(is_encoder ? 0 : 1);
  ASSIGN_OR_RETURN(request.prompt, PromptToVerify(*artifact, options, request.decoded));

  ASSIGN_OR_RETURN(nlohmann::json report, RunDebugTask(request));
  report["verdict"] = inspect::Verdict(report);
  RETURN_IF_ERROR(Print(options.json ? inspect::ToText(report, 1) + "\n" : report["verdict"].get<std::string>()));
  return report["fault"].is_null() ? absl::OkStatus() : ExitWith(kExitFailure);
}

}  // namespace gemcut::cli
