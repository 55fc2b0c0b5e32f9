// Sets up speculative decoding from the flags.
#pragma once

#include <filesystem>
#include <memory>

#include "runtime/executor/engine.h"
#include "runtime/scheduler/scheduler.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// What --draft names: an assistant, which is compiled with the model, or else a separate draft model.
struct DraftPlan {
  ModelOptions model;              // With a `draft` only if that is an assistant.
  std::filesystem::path separate;  // Empty for none.
};
absl::StatusOr<DraftPlan> PlanDraft(const ModelOptions& options);

// `tokenizer` and `engine` are those of `model`, which must outlive the speculators.
absl::StatusOr<SpeculatorMaker> OpenSpeculators(const ModelOptions& options, const EngineFlags& flags,
                                                const DraftPlan& plan, BatchModel& model, const Tokenizer& tokenizer,
                                                const EngineOptions& engine);

}  // namespace gemcut::cli
