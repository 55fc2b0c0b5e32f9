// gemcut compile: writes a checkpoint's artifact.
#include "tools/cli/compiler.h"
#include "tools/cli/console.h"
#include "tools/cli/device_plan.h"
#include "tools/cli/model_source.h"
#include "tools/cli/verbs.h"

namespace gemcut::cli {

absl::Status Compile(const CompileOptions& options) {
  ASSIGN_OR_RETURN(const std::filesystem::path checkpoint, Locate(options.model));
  if (Artifact::Resembles(checkpoint)) {
    return UsageError(checkpoint, " is already compiled; name a GGUF file, a Hugging Face folder or a repository");
  }
  RETURN_IF_ERROR(CheckOutputFlag(options.output, checkpoint));
  if (!options.output.empty()) {
    ASSIGN_OR_RETURN(const ModelOptions located, WithDraftLocated(options.model));
    ASSIGN_OR_RETURN(const ModelOptions planned, PlanDevices(checkpoint, located, options.engine, Purpose::kShip));
    return RunCompiler(checkpoint, planned, options.output);
  }
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(checkpoint, options.model, options.engine));
  return Print(Cat(artifact->path(), "\n"));
}

}  // namespace gemcut::cli
