#include "tools/gemcut/speculation.h"

#include <algorithm>

#include "frontend/open/open.h"
#include "models/registry.h"
#include "runtime/artifact/random_weights.h"
#include "runtime/scheduler/compiled_batch_model.h"
#include "runtime/speculative/model_drafter.h"
#include "tools/gemcut/adapter_source.h"
#include "tools/gemcut/model_source.h"

namespace gemcut::cli {
namespace {

// Models of one family may differ in a few added or padding tokens, which only costs an occasional draft.
bool AreAlike(const Tokenizer& a, const Tokenizer& b) {
  const int32_t size = std::max(a.size(), b.size());
  int32_t different = 0;
  for (int32_t id = 0; id < size; ++id) different += a.TokenText(id) != b.TokenText(id) ? 1 : 0;
  return different <= size / 20;
}

// Loads the separate draft model for `count` sequences. A checkpoint is compiled for the main model's
// device, and an artifact runs on a device of its own.
absl::StatusOr<std::vector<std::unique_ptr<Model>>> LoadSeparate(const ModelOptions& options, const EngineFlags& flags,
                                                                 const DraftPlan& plan, const Placement& placement,
                                                                 const Tokenizer& tokenizer, EngineOptions engine,
                                                                 int32_t count) {
  const ModelOptions draft = {.name = options.draft, .device = placement.device};
  if (Artifact::Resembles(plan.separate)) {
    engine.devices.list.clear();
  } else {
    ASSIGN_OR_RETURN(engine.devices.list, ParseDevices(draft.device));
  }
  engine.devices.gpu_memory.reset();
  ASSIGN_OR_RETURN(const auto artifact, OpenArtifact(Accepts::kGenerator, plan.separate, draft, flags));
  ASSIGN_OR_RETURN(engine.adapter, ReadOwnAdapter(*artifact, draft));
  engine.other_adapters = 0;
  RETURN_IF_ERROR(CheckWeightsAreReal(*artifact));
  ASSIGN_OR_RETURN(const Tokenizer its_tokenizer, OpenTokenizer(artifact->tokenizer(), draft));
  if (!AreAlike(tokenizer, its_tokenizer)) {
    return Invalid(draft.name, " has another vocabulary than ", options.name,
                   "; give --draft a smaller model of the same family");
  }
  engine.context_size = std::min<int64_t>(engine.context_size, artifact->manifest().model()->context_length());
  return LoadModels(artifact, engine, count);
}

}  // namespace

absl::StatusOr<DraftPlan> PlanDraft(const ModelOptions& options) {
  DraftPlan plan = {.model = options};
  if (options.draft.empty()) return plan;
  ASSIGN_OR_RETURN(const std::filesystem::path path, Locate({.name = options.draft}));
  bool is_assistant = false;
  if (!Artifact::Resembles(path)) {
    ASSIGN_OR_RETURN(const Checkpoint checkpoint, OpenCheckpoint(path, models::Registry()));
    is_assistant = checkpoint.config.draft.has_value();
  }
  plan.model.draft = is_assistant ? path.string() : "";
  plan.separate = is_assistant ? "" : path;
  return plan;
}

absl::StatusOr<SpeculatorMaker> OpenSpeculators(const ModelOptions& options, const EngineFlags& flags,
                                                const DraftPlan& plan, BatchModel& model, const Tokenizer& tokenizer,
                                                const EngineOptions& engine) {
  if (plan.separate.empty()) return OwnSpeculators(model);
  ASSIGN_OR_RETURN(auto loaded,
                   LoadSeparate(options, flags, plan, model.placement(), tokenizer, engine, model.traits().sequences));
  return [smaller = std::make_shared<decltype(loaded)>(std::move(loaded))](int32_t sequence) {
    return std::make_unique<Speculator>(std::make_unique<ModelDrafter>(std::move(smaller->at(sequence))));
  };
}

}  // namespace gemcut::cli
