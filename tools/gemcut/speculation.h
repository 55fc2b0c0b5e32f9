// From the flags to a way of guessing tokens ahead.
#pragma once

#include <filesystem>
#include <memory>

#include "runtime/executor/engine.h"
#include "runtime/scheduler/scheduler.h"
#include "runtime/text/tokenizer/tokenizer.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// What --draft names: an assistant, which is compiled with the model, or else a model of its own.
struct DraftPlan {
  ModelOptions model;              // With a `draft` only if that is an assistant.
  std::filesystem::path separate;  // Empty for none.
};
absl::StatusOr<DraftPlan> PlanDraft(const ModelOptions& options);

// Null for --no-speculation. `tokenizer` and `engine` are those of `model`, which must outlive the result.
absl::StatusOr<std::unique_ptr<Speculator>> OpenSpeculator(const RunOptions& options, const DraftPlan& plan,
                                                           Model& model, const Tokenizer& tokenizer,
                                                           const EngineOptions& engine);

// The same for each of the sequences of a server.
absl::StatusOr<SpeculatorMaker> OpenSpeculators(const ModelOptions& options, const EngineFlags& flags,
                                                const DraftPlan& plan, BatchModel& model, const Tokenizer& tokenizer,
                                                const EngineOptions& engine);

}  // namespace gemcut::cli
