// gemcut diff: compares two models as they are compiled, and as they run on one prompt.
#include "runtime/platform/temporary_folder.h"
#include "tools/debug/inspect/comparison.h"
#include "tools/debug/inspect/description.h"
#include "tools/gemcut/compiler.h"
#include "tools/gemcut/compiler_process.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/sample_prompt.h"

namespace gemcut::cli {
namespace {

constexpr int64_t kMostTokensToCompare = 512;  // Every value of the step is held.

bool IsDump(const std::string& name) { return name.ends_with(".mlir"); }

// A dump is compiled into `place`.
absl::StatusOr<std::shared_ptr<const Artifact>> OpenSide(const std::string& name, const DiffOptions& options,
                                                         const std::filesystem::path& place) {
  if (!IsDump(name)) {
    const ModelOptions model = {.name = name, .device = options.device};
    ASSIGN_OR_RETURN(const std::filesystem::path path, Locate(model));
    ModelOptions stored = model;
    stored.stores_lora = true;
    return OpenArtifact(Accepts::kAnyToKeep, path, stored);
  }
  if (options.source.empty())
    return UsageError(name, " is a dump, which holds no weights; name its checkpoint with --source");
  ASSIGN_OR_RETURN(const std::filesystem::path checkpoint, Locate({.name = options.source}));
  RETURN_IF_ERROR(RunCompiler(checkpoint, {.compile_from = name}, place).status());
  return Artifact::Open(place);
}

// Empty if the two can run here, on the same tokens.
std::string WhyNotRun(const Artifact& a, const Artifact& b, const DiffOptions& options) {
  if (a.manifest().random_weights() || b.manifest().random_weights()) return "one has random weights";
  if ((a.manifest().embedding() == nullptr) != (b.manifest().embedding() == nullptr)) return "only one is an encoder";
  if (a.manifest().model()->vocab_size() != b.manifest().model()->vocab_size()) return "their vocabularies differ";
  return options.no_values ? "--no-values is given" : "";
}

absl::StatusOr<nlohmann::json> CompareValues(const Artifact& a, const Artifact& b, const DiffOptions& options) {
  if (const std::string cause = WhyNotRun(a, b, options); !cause.empty()) return nlohmann::json{{"skipped", cause}};
  verify::Request request = {.task = verify::Task::kDiff,
                             .artifact = a.path().string(),
                             .other = b.path().string(),
                             .device = options.device,
                             .decoded = a.manifest().embedding() == nullptr ? 1 : 0,
                             .tolerance = options.tolerance};
  const int64_t context = std::min(a.manifest().model()->context_length(), b.manifest().model()->context_length());
  const int64_t most = std::min(kMostTokensToCompare, context - request.decoded);
  ASSIGN_OR_RETURN(request.prompt, PromptIds(options.prompt, {.name = options.first}, a.tokenizer(),
                                             a.manifest().model()->vocab_size(), std::min(kSampleTokens, most)));
  if (std::ssize(request.prompt) > most)
    return Invalid("the prompt has ", request.prompt.size(), " tokens; give at most ", most);
  return RunDebugTask(request);
}

}  // namespace

absl::Status Diff(const DiffOptions& options) {
  RETURN_IF_ERROR(CheckSystemCompiles(""));
  if (!options.source.empty() && !IsDump(options.first) && !IsDump(options.second))
    return UsageError("--source gives the weights for a .mlir dump, and neither is one; leave it out");
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  ASSIGN_OR_RETURN(const auto a, OpenSide(options.first, options, *scratch / "a.gemcut"));
  ASSIGN_OR_RETURN(const auto b, OpenSide(options.second, options, *scratch / "b.gemcut"));
  for (const Artifact* artifact : {a.get(), b.get()}) {
    if (IsEmpty(artifact->manifest().targets()))
      return Invalid(artifact->path(), " has no target; recompile the checkpoint");
  }
  nlohmann::json comparison =
      inspect::CompareModels(inspect::Describe(a->manifest(), 0), inspect::Describe(b->manifest(), 0));
  ASSIGN_OR_RETURN(comparison["values"], CompareValues(*a, *b, options));
  return Print(options.json ? inspect::ToText(comparison, 1) + "\n" : inspect::DescribeComparison(comparison));
}

}  // namespace gemcut::cli
