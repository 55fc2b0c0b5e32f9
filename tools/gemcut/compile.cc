// gemcut compile: writes a checkpoint's artifact.
#include "runtime/artifact/checked_files.h"
#include "runtime/platform/temporary_folder.h"
#include "tools/gemcut/artifact_notice.h"
#include "tools/gemcut/compiler.h"
#include "tools/gemcut/compiler_process.h"
#include "tools/gemcut/console.h"
#include "tools/gemcut/device_plan.h"
#include "tools/gemcut/model_source.h"
#include "tools/gemcut/stored_defaults.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

namespace {

absl::Status CompileInto(const std::filesystem::path& output, const std::filesystem::path& checkpoint,
                         const CompileOptions& options) {
  ASSIGN_OR_RETURN(ModelOptions model, WithPartsLocated(options.model));
  ASSIGN_OR_RETURN(model, PlanDevices(checkpoint, model, options.engine,
                                      model.compile_to.empty() ? Purpose::kShip : Purpose::kKeep));
  RETURN_IF_ERROR(RunCompiler(checkpoint, model, output).status());
  if (const auto artifact = Artifact::Open(output); artifact.ok()) {
    RememberAsRight(**artifact);
    NoticeArtifact(**artifact);
  }
  return absl::OkStatus();
}

absl::Status CompileWithDefaults(const std::filesystem::path& checkpoint, const schema::DefaultsT& defaults,
                                 CompileOptions options) {
  RETURN_IF_ERROR(CheckDefaultsSuit(defaults, checkpoint, options));
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  options.model.defaults_file = (*scratch / "defaults").string();
  RETURN_IF_ERROR(WriteDefaults(defaults, options.model.defaults_file));
  return CompileInto(options.output, checkpoint, options);
}

absl::Status CheckStageFlags(const CompileOptions& options) {
  const ModelOptions& model = options.model;
  if (model.compile_to == "kernels" && (model.dump_ir.empty() || !options.output.empty())) {
    return UsageError("--compile-to kernels writes several files; give --dump-ir, and leave out -o");
  }
  if (!model.tower.empty() && model.dump_ir.empty() && model.compile_to.empty()) {
    return UsageError("--tower chooses what is dumped; add --dump-ir or --compile-to, or leave it out");
  }
  if (model.compile_from.empty()) return absl::OkStatus();
  if (options.output.empty() && model.compile_to.empty()) {
    return UsageError("the cache holds nothing that was compiled from a dump; give -o");
  }
  return absl::OkStatus();
}

// The graph goes to stdout, unless it is among the dumps.
absl::Status CompileToStage(const std::filesystem::path& checkpoint, const CompileOptions& options) {
  ASSIGN_OR_RETURN(const auto scratch, TemporaryFolder::Create());
  RETURN_IF_ERROR(CompileInto(*scratch / "stage", checkpoint, options));
  if (!options.model.dump_ir.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto graph, MappedFile::Open(*scratch / "stage"));
  return Print(AsText(graph->bytes()));
}

}  // namespace

absl::Status Compile(const CompileOptions& options) {
  RETURN_IF_ERROR(CheckSystemCompiles(""));
  RETURN_IF_ERROR(CheckStageFlags(options));
  ASSIGN_OR_RETURN(const std::optional<schema::DefaultsT> defaults, ReadDefaultsFlags(options));
  ASSIGN_OR_RETURN(const std::filesystem::path checkpoint, Locate(options.model));
  if (Artifact::Resembles(checkpoint)) {
    return UsageError(checkpoint, " is already compiled; name a GGUF file, a Hugging Face folder or a repository");
  }
  const OutputKind kind = options.model.compile_to.empty() ? OutputKind::kArtifact : OutputKind::kOther;
  RETURN_IF_ERROR(CheckOutput(options.output, options.model, {options.chat_template}, kind));
  if (defaults) return CompileWithDefaults(checkpoint, *defaults, options);
  if (!options.output.empty()) return CompileInto(options.output, checkpoint, options);
  if (!options.model.compile_to.empty()) return CompileToStage(checkpoint, options);
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kAnyToKeep, checkpoint, options.model, options.engine));
  NoticeArtifact(*artifact);
  return Print(Cat(artifact->path(), "\n"));
}

}  // namespace gemcut::cli
